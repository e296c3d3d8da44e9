"""Stage 1: Lessons

HOLD₁ (incident reports) → AGENT (lesson finder) → HOLD₂ (one knowledge atom to a lesson)

The input is a hand-made hold. A lesson that two incidents teach is written once.
"""

from pathlib import Path

from lorebus.client import announce, stage

INCIDENTS = Path(__file__).with_name("incidents.jsonl")

with stage(INCIDENTS, "holds/lessons.jsonl", done=announce) as (incidents, lessons):
    for incident in incidents:
        _, *found = incident.text.split("Lesson:")
        for lesson in found:
            lessons.add(lesson.strip(), source=incident.source, tags=["lesson"])
