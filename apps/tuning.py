"""Settings of the interpreter and the scheduler, for a process that runs parts and nothing else."""

import gc
import os
from collections.abc import Sequence

from ..contracts.access import CURATOR, EXTRACTOR, RESEARCHER, VALIDATOR

BACKGROUND = {EXTRACTOR, CURATOR, VALIDATOR, RESEARCHER}
"""No publisher or planner waits for these."""


def tune(parts: Sequence[str]) -> None:
    """Call it before the parts start their threads, which inherit the priority."""
    # A page makes many objects and hardly a cycle, so looking for cycles is mostly wasted.
    gc.freeze()
    gc.set_threshold(50_000)
    if parts and BACKGROUND.issuperset(parts):
        os.nice(10)
