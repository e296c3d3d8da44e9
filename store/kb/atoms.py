from ...bus.settings import Settings
from ...contracts.core import Core
from ...contracts.tables import Tables


class Atoms(Core):
    kinds = frozenset[str]()

    def __init__(self, tables: Tables, settings: Settings) -> None:
        pass

    def notes(self, text: str, limit: int) -> list[tuple[str, str]]:
        """The id and text of the atoms that fit a text, best first, and none where none fits."""
        return []
