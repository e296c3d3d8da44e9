"""The little that is kept of an outcome's text, to describe the topics that it speaks for."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from ...contracts.base import Record, canonical
from ...contracts.facts import Reading
from ...contracts.outcome import Module, Tactic
from ...contracts.text import clip, fold
from ...contracts.topics import topic

R = TypeVar("R", bound=Record)


@dataclass
class Sample:
    names: dict[str, str]
    stepwise: bool
    goal: str
    steps: list[str]
    error: str
    tags: list[str]
    tactics: dict[str, Tactic]
    modules: dict[str, Module]


def sample(reading: Reading) -> Sample:
    outcome = reading.outcome
    message = (outcome.error and outcome.error.message) or ""
    return Sample(
        names={key: name for key, name in reading.names.items() if name != fold(name)},
        stepwise=not outcome.approach,
        goal=clip((outcome.goal or "")[:600], 300),
        steps=[clip(step, 80) for step in (outcome.steps or [])[:30]],
        error=clip(message.strip().partition("\n")[0][:400], 200),
        tags=[tag[:80] for tag in (outcome.tags or [])[:20]],
        tactics={topic(outcome.scope, "tactic", t.name): t for t in outcome.tactics or ()},
        modules={topic(outcome.scope, "module", m.module_path): m for m in outcome.modules or ()},
    )


def spelling(key: str, name: str, samples: list[Sample]) -> str:
    """A topic's name as its samples write it or, where they differ, in lower case."""
    spellings = {" ".join(each.names.get(key, fold(name)).split()) for each in samples}
    return spellings.pop() if len(spellings) == 1 else fold(name)


def commonest(texts: Iterable[str], most: int, least: int = 1) -> list[str]:
    ranked = sorted(Counter(filter(None, texts)).items(), key=lambda pair: (-pair[1], pair[0]))
    return [text for text, count in ranked[:most] if count >= least]


def agreed(variants: list[R], needed: int) -> R | None:
    """The form of a tactic or module that has enough uses of its own. Other code is unproven."""
    fields = {"language", "code", "exports"}
    forms = {canonical(each.model_dump(include=fields)).decode(): each for each in variants}
    used = (canonical(each.model_dump(include=fields)).decode() for each in variants)
    return next((forms[form] for form in commonest(used, 1, needed)), None)
