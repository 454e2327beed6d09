"""The manual's Python runs as it stands, its YAML loads, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from judgekit.cli._main import app
from judgekit.schema import METRICS, Case
from judgekit.store import load_rubric, load_suite

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=name_of)
def test_python_runs(page, cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    if "judgekit-demo" in page.read_text("utf-8"):
        assert cli("demo").code == 0
    names = {"__name__": "manual"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    for name, function in list(names.items()):
        if name.startswith("test_"):
            function()


def commands(page):
    lines = "".join(blocks(page, "sh") + blocks(page, "bash")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("judgekit ")]


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=name_of)
def test_commands_take_the_flags_shown(page):
    known = typer.main.get_command(app).commands
    for name, *arguments in commands(page):
        assert known[name].make_context(name, arguments)


def test_tutorials_commands_run(cli):
    assert [cli(*words).code for words in commands(ROOT / "docs/tutorial.md")] == [0] * 5


def test_suite_and_rubric_load(tmp_path):
    (tmp_path / "cases.jsonl").write_text('{"task_id": 1}')
    (tmp_path / "suite.yaml").write_text(blocks(ROOT / "docs/reference/rules.md", "yaml")[0])
    (tmp_path / "rubric.yaml").write_text(blocks(ROOT / "docs/reference/judges.md", "yaml")[0])
    for guide in "traces", "coding":
        (tmp_path / "own.yaml").write_text(blocks(ROOT / f"docs/guides/{guide}.md", "yaml")[0])
        assert load_suite(tmp_path / "own.yaml").rules_for(Case()).safety_rules
    assert load_suite(tmp_path / "suite.yaml").budgets["hard"].calls == 30
    assert load_rubric(tmp_path / "rubric.yaml").dimensions["policy"].weight == 2


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_metric_is_defined():
    page = (ROOT / "docs/reference/metrics.md").read_text("utf-8")
    assert [name for name in METRICS if f"`{name}`" not in page] == []
