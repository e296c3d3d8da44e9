"""The manual, held to the product."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pytest

from lorebus.bus.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)[1]


def test_the_readmes_commands_give_advice(system, monkeypatch):
    monkeypatch.chdir(ROOT)
    lines = re.findall(r"^lorebus (.*?)(?: +#.*)?$", (ROOT / "README.md").read_text(), re.M)
    said = [system.text(*shlex.split(line)) for line in lines]
    assert "Learned: " in said[0]
    assert 'Do:\n- "blue_green"' in said[1]


def test_the_readmes_five_lines_give_advice_and_the_manuals_proposal_contests_it(
    system, monkeypatch, capsys
):
    monkeypatch.setenv("LOREBUS_HOME", str(system.home))
    exec(block("README.md", "python"), {})
    assert '"blue_green"' in capsys.readouterr().out
    assert system.propose(json.loads(block("docs/governance.md", "json")))["case"]


def test_the_schemas_have_the_models_fields():
    def fields(schema):
        models = {"": schema, **schema.get("$defs", {})}
        return {
            name: (sorted(each.get("properties", ())), each.get("required"))
            for name, each in models.items()
        }

    for name, schema in runpy.run_path(str(ROOT / "docs" / "schemas.py"))["schemas"]().items():
        written = json.loads((ROOT / "docs" / "schemas" / name).read_text())
        assert fields(written) == fields(schema), "run: make schemas"


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "operating.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
