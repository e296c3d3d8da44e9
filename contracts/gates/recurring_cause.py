"""A root cause is a failure mode once it was seen on several intents, not on one task retried."""

from ..counts import Counts
from ..policy import Policy
from .threshold import too_few


def lacks(counts: Counts, scope: Counts, policy: Policy) -> list[str]:
    return too_few(counts, "failure", policy.failure_mode_failures, policy)
