"""The router has two jobs: it brings atoms in from holds, and it sends tasks to models."""

from ...bus.settings import Settings
from ...contracts.core import Team
from ...contracts.tables import Tables
from .atoms import Pulls
from .routes import Routes


class Router(Team):
    def __init__(self, tables: Tables, settings: Settings) -> None:
        self.pulls, self.routes = Pulls(tables, settings), Routes(tables, settings)
        super().__init__(self.pulls, self.routes)
