"""An artifact's faults have places, and what loads is written out and loads again the same."""

from pathlib import Path

from lorebus.contracts.text import printable
from lorebus.sql.artifacts import export, load

FIXTURES = Path(__file__).parents[1] / "fixtures" / "artifacts"
SEEDS = [path.read_bytes() for path in sorted(FIXTURES.rglob("*.*"))]
WORDS = [
    *("\n# ", "\n## ", "\n### ", "\n- ", "\n```\n", "\n|---|---|\n", "\n| a | b |\n", "\\|"),
    *("\n**More**: {}", '\n**More**: {"a": null}', "\n**Won**:", "\n**Note**: ", "\n## Gaps\n"),
    *("<!--", "-->", "<br>", "&#10;", "&#0;", "[TODO", "none", "null", "1e999", "NaN", "\u2028"),
]


def check(data):
    text = data.decode(errors="replace")
    loaded = load([("duckdb/artifact", text)])
    for fault in loaded.faults:
        assert 1 <= fault.line <= text.count("\n") + text.count("\r") + 1
        assert fault.message and printable(str(fault)) == str(fault)
    files = export(loaded.artifacts)
    assert not any(Path(name).is_absolute() or ".." in Path(name).parts for name in files)
    again = load(files.items()).artifacts
    assert len(again) == len(loaded.artifacts)
    assert all(artifact in again for artifact in loaded.artifacts)
