"""How well the KB knows a goal. The router's novelty falls as this rises."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from ...bus.state import State
from ...contracts.base import Json, validate
from ...contracts.core import Answer, Core
from ...contracts.gates import GATES
from ...contracts.requests import Request
from ..words import WordIndex

_LESSONS = [["status:active"], sorted({f"type:{kb_type}" for kb_type, _ in GATES})]


class Goals(Request):
    goals: Annotated[list[str], Field(max_length=200)]


class Familiarity(Core):
    kinds = frozenset[str]()

    def __init__(self, state: State) -> None:
        self._words = WordIndex(state.connection, "entry")

    def answers(self) -> Mapping[str, Answer]:
        return {"familiar": self._familiar}

    def _familiar(self, request: Json) -> Json:
        """For each goal, the share of its words that the best match among the lessons has."""
        goals = validate(Goals, request).goals
        found = (self._words.search(goal, labels=_LESSONS, limit=3) for goal in goals)
        return {"items": [max((hit.coverage for hit in hits), default=0) for hits in found]}
