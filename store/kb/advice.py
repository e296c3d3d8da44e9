"""Choosing the entries that fit a goal or an error message. Where none does, none is offered."""

import re
from itertools import chain, zip_longest

from ...contracts.entries import Entry
from ...contracts.requests import Advice, Consultation
from ...contracts.telling import kind, merit
from ...contracts.text import fold
from ..words import RESEMBLES, resemblance, terms
from .briefing import SECTIONS, brief
from .finder import Finder
from .shelf import Shelf

CANDIDATES = 12
FITS = 1 / 3
"""The share of a goal's words, weighted by rarity, with which an entry fits by words alone."""
REPEATS = 0.8

_ERROR = re.compile(r"^Traceback |(error|exception|failed|fatal|panic)( ?[\w\[\]()]{0,12})?:", re.I)


def advise(shelf: Shelf, finder: Finder, request: Consultation) -> Advice:
    scope = fold(request.scope or "") or None
    scoped = [[f"scope:{scope}", "scope:general"]] if scope else []
    labels = [["status:active"], [f"kind:{each}" for each in SECTIONS], *scoped]
    found = [
        (shelf.entry(version), hit)
        for version, hit in finder.search(request.text, labels, CANDIDATES * 2)
    ]
    if known := _known_errors(request.text, [entry for entry, _ in found]):
        return brief(known[:3], request.budget, scope)
    if _ERROR.search(request.text.strip().partition("\n")[0][:200]):
        return brief([], request.budget, scope)
    asked = set(terms(request.text))
    fitting = [
        entry
        for entry, hit in found
        if hit.coverage >= FITS or scope in entry.scopes or set(terms(entry.name) or [""]) <= asked
    ]
    if scope or not asked:
        fitting += chain(*(finder.strongest(each, scope, CANDIDATES) for each in SECTIONS))
    return brief(_in_turn(_distinct(fitting)), request.budget, scope)


def _known_errors(text: str, entries: list[Entry]) -> list[Entry]:
    def likeness(entry: Entry) -> float:
        wordings = [entry.name, *entry.payload.get("symptoms", ())]
        return max(resemblance(text, wording) for wording in wordings)

    causes = [(likeness(entry), entry) for entry in entries if kind(entry) == "failure mode"]
    causes.sort(key=lambda pair: (-pair[0], merit(pair[1])))
    return _distinct([entry for alike, entry in causes if alike > RESEMBLES])


def _distinct(entries: list[Entry]) -> list[Entry]:
    """Without those that say nearly what an earlier one says."""
    kept: list[tuple[Entry, set[str]]] = []
    for entry in entries:
        words = set(terms(entry.name)) or {entry.name}
        if not any(_repeats(entry, words, *earlier) for earlier in kept):
            kept.append((entry, words))
    return [entry for entry, _ in kept]


def _repeats(entry: Entry, words: set[str], earlier: Entry, its_words: set[str]) -> bool:
    if kind(entry) != kind(earlier):
        return False
    # One error is often reported under several prefixes.
    shorter = min(len(words), len(its_words))
    wrapped = kind(entry) == "failure mode" and shorter >= 3
    return len(words & its_words) >= REPEATS * (shorter if wrapped else len(words | its_words))


def _in_turn(entries: list[Entry]) -> list[Entry]:
    """One of each section in turn, so that none takes the whole budget. Proven ones lead each."""
    headings = dict.fromkeys(SECTIONS.values())
    piles = [
        sorted((e for e in entries if SECTIONS[kind(e)] == heading), key=lambda e: merit(e)[0])
        for heading in headings
    ]
    return [entry for entry in chain(*zip_longest(*piles)) if entry]
