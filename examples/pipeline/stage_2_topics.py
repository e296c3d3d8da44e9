"""Stage 2: Topics

HOLD₁ (lessons) → AGENT (topic counter) → HOLD₂ (one knowledge atom to a recurring topic)

The input is the hold of stage 1, and the output is a DuckDB file.
"""

from lorebus.client import announce, stage

TOPICS = ("payment", "logs", "certificate")

with stage("holds/lessons.jsonl", "holds/topics.duckdb", done=announce) as (atoms, findings):
    lessons = list(atoms)
    for topic in TOPICS:
        incidents = sorted({each.source for each in lessons if topic in each.text.lower()})
        if len(incidents) > 1:
            text = f"Trouble with {topic} has caused {len(incidents)} incidents."
            findings.add(text, source="topic counter", metadata={"incidents": incidents})
