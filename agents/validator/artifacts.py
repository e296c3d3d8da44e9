from ...contracts.catalog import Catalog
from ...contracts.entries import Proposal
from ...contracts.events import Event
from ...contracts.lifecycle.states import Version
from ...contracts.messages import Verdict
from ...contracts.tables import Tables
from ...contracts.tally import Tally


class Artifacts:
    def __init__(self, tables: Tables, catalog: Catalog, tally: Tally) -> None:
        pass

    def affected(self, event: Event, changed: list[Version]) -> list[Version]:
        """The artifacts to judge again after an event that is no outcome."""
        return []

    def judge(self, version: Version, proposal: Proposal, verdict: Verdict) -> None:
        pass
