from ...bus.settings import Settings
from ...contracts.core import Core
from ...contracts.tables import Tables


class Researcher(Core):
    kinds = frozenset[str]()

    def __init__(self, tables: Tables, settings: Settings) -> None:
        pass
