"""Made-up outcomes of about 1 KB, the same on every run.

A longer run starts with the outcomes of a shorter one. An intent is tried about three times, so
distinct intents grow with the count, while scopes, structures and root causes stay as they are.
"""

import gc
import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from random import Random

SCOPES = ("deploy", "migrate", "bugfix", "refactor", "etl", "triage", "upgrade", "backfill")
STEPS = (
    "read logs", "reproduce", "bisect", "write test", "patch", "build", "lint", "review",
    "dry run", "snapshot", "canary", "switch traffic", "verify", "roll back", "clean up",
)  # fmt: skip
WORDS = """
    the the the a of to in for and with after before when from billing invoice checkout cart
    search index cache queue worker scheduler gateway session login account report export import
    schema column table partition replica backup cluster node region latency timeout retry quota
    request response payload header webhook callback config release version package module test
    fixture branch pipeline metric alert dashboard customer order payment refund inventory stale
    slow missing duplicate broken flaky nightly legacy new empty large fix update remove add move
    rename split merge check reduce restore rotate upgrade rebuild fails returns drops blocks
""".split()  # noqa: SIM905
ERRORS = (
    ("timeout", "TimeoutError: {word} did not answer within {n} ms"),
    ("network", "ConnectionResetError: connection to 10.0.{n}.7 was reset by the peer"),
    ("schema", 'UndefinedColumn: column "{word}_{n}" does not exist'),
    ("test", "AssertionError: expected {n} rows in '{word}', found 0"),
    ("import", "ModuleNotFoundError: No module named '{word}.v{n}'"),
    ("auth", "PermissionError: the token for '{word}' expired {n} seconds ago"),
    ("quota", "RateLimitError: too many requests, retry after {n} s"),
    ("disk", "OSError: no space left on device: /var/lib/{word}/{n}.tmp"),
)
MODELS = {"gpt-5-nano": 0.004, "gpt-5-mini": 0.02, "gpt-5": 0.11}
START = datetime(2026, 1, 1, tzinfo=UTC)


def outcomes(count: int, *, start: int = 0) -> Iterator[dict]:
    """The outcomes numbered from `start`, each with an id of its own."""
    return islice(_endless(), start, start + count)


def ready(count: int) -> list[dict]:
    """Outcomes made before the clock starts, which the garbage collector then leaves alone."""
    made = list(outcomes(count))
    gc.freeze()
    return made


def write(path: Path, count: int) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(each, separators=(",", ":")) + "\n" for each in outcomes(count))
    return path


def _endless() -> Iterator[dict]:
    random = Random(0)
    plans = {
        scope: [(random.sample(STEPS, 5), random.betavariate(3, 3)) for _ in range(12)]
        for scope in SCOPES
    }
    number = intent = 0
    while True:
        scope, novelty = random.choice(SCOPES), round(random.random(), 2)
        task = {"intent_id": f"I-{intent}", "intent_type": scope, "goal": _text(random, 24)}
        task["tags"] = random.sample(WORDS[14:], 3)
        task["features"] = {"novelty": novelty, "files": random.randint(1, 40), "tested": True}
        for _ in range(random.randint(1, 5)):
            steps, rate = random.choice(plans[scope])
            yield task | _attempt(random, number, steps, rate + 0.2 * (0.5 - novelty))
            number += 1
        intent += 1


def _attempt(random: Random, number: int, steps: list[str], rate: float) -> dict:
    model, luck = random.choice(list(MODELS)), random.random()
    attempt = {
        "id": f"run{number // 500}/{number}",
        "run_id": f"run{number // 500}",
        "agent_id": f"worker-{number % 32}",
        "ts": f"{START + timedelta(seconds=number):%Y-%m-%dT%H:%M:%SZ}",
        "status": "success" if luck < rate else "neutral" if luck > 0.92 else "failure",
        "model": model,
        "steps": steps,
        "tactics": [{"name": f"{steps[0]} first", "language": "bash", "code": f"make {steps[0]}"}],
        "modules": [{"module_path": f"ops/{random.choice(WORDS[14:54])}.py", "language": "python"}],
        "predicted": {"p_success": round(random.uniform(0.3, 0.9), 2)},
        "cost": round(MODELS[model] * random.uniform(0.5, 2), 4),
        "impact": random.randint(1, 10),
        "duration_s": round(random.expovariate(1 / 40), 1),
        "notes": _text(random, 36),
    }
    if attempt["status"] == "failure":
        category, message = random.choice(ERRORS)
        message = message.format(word=random.choice(WORDS[14:]), n=random.randint(1, 250))
        attempt["error"] = {"category": category, "message": message}
    return attempt


def _text(random: Random, words: int) -> str:
    return " ".join(random.choices(WORDS, k=words)).capitalize()
