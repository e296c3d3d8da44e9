"""Field types that take the ordinary spellings of a value and keep one."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, StringConstraints

from .text import clip

_NUMERIC_DATE = re.compile(r"(\d{1,4})([/.-])(\d{1,2})\2(\d{1,4})\b")
_DATES = ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%d-%b-%y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def _year_first(text: str) -> str:
    """Rewrite 25/12/2026 or 2026.12.25 as 2026-12-25, but never guess at 01/02/2026."""
    found = _NUMERIC_DATE.match(text)
    if not found:
        return text
    first, second, third = int(found[1]), int(found[3]), int(found[4])
    if len(found[1]) == 4:
        year, month, day = first, second, third
    elif len(found[4]) == 4 and (first > 12 or first == second or found[2] == "."):
        day, month, year = first, second, third
    elif len(found[4]) == 4 and second > 12:
        month, day, year = first, second, third
    else:
        raise ValueError(f"{found[0]!r} could be several dates; write it as YYYY-MM-DD")
    return f"{year:04}-{month:02}-{day:02}{text[found.end() :]}"


def _read_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _read_other_time(text)


def _read_other_time(text: str) -> datetime:
    if re.fullmatch(r"\d{9,13}(\.\d+)?", text):
        seconds = float(text)
        return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
    plain = re.sub(r"\s*(UTC|GMT)$", "Z", _year_first(" ".join(text.upper().split())))
    with suppress(ValueError):
        return datetime.fromisoformat(plain)
    for layout in (d + c + z for d in _DATES for c in _CLOCKS for z in ("", "%z", " %z")):
        with suppress(ValueError):
            return datetime.strptime(plain.replace(",", ""), layout)
    with suppress(ValueError):
        return parsedate_to_datetime(text)
    raise ValueError(f"{clip(text, 40)!r} is not a time; write it like 2026-02-10T05:30:00Z")


def to_utc(value: object) -> datetime:
    """Read a time in any common spelling. One without an offset is UTC."""
    time = value if isinstance(value, datetime) else _read_time(str(value).strip())
    try:
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError(f"{value} is out of range; check the year") from None


def spelled(synonyms: Mapping[str, str] | None = None, *, upper: bool = False) -> BeforeValidator:
    """Let a `Literal` take any letter case, and these other words for its values."""

    def respell(value: object) -> object:
        if not isinstance(value, str):
            return value
        word = value.strip().upper() if upper else value.strip().lower()
        return (synonyms or {}).get(word, word)

    return BeforeValidator(respell)


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Time = Annotated[datetime, BeforeValidator(to_utc)]
Id = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=512),
    BeforeValidator(_whole),
]
Label = Annotated[str, StringConstraints(strip_whitespace=True, max_length=512)]
Strings = Annotated[list[str], BeforeValidator(_listed)]


def _safe_id(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,119}", value):
        raise ValueError(
            f"{clip(value, 40)!r} is not an entry id; use up to 120 letters, digits, "
            "'.', '_' and '-', starting with a letter or digit"
        )
    return value


KbId = Annotated[str, AfterValidator(_safe_id)]
