"""The notebooks run offline as they are, and with a model after a change to one line."""

import re
from pathlib import Path

import nbformat
import pytest
from builders import read_lines
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
# The line to change carries its replacement as a comment.
CHOICE = re.compile(r"^(.+ = ).+  # or (.+)$", re.M)
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def execute(notebook, folder):
    """Its outputs must hold plots and no warning."""
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [each.text for each in outputs if "Warning" in each.get("text", "")] == []
    assert sum("image/png" in output.get("data", ()) for output in outputs) >= 2


def test_there_are_three_and_they_are_committed_without_outputs():
    cells = [cell for path in NOTEBOOKS for cell in nbformat.read(path, 4).cells]
    assert len(NOTEBOOKS) == 3 and not any(cell.get("outputs") for cell in cells)


@each_notebook
def test_it_runs_as_it_is_without_a_model(path, tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    execute(nbformat.read(path, 4), tmp_path)
    assert server.requests == []


@each_notebook
def test_one_changed_line_brings_in_a_model(path, tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    server.respond = lambda asked: asked.verdict(score=len(asked.text) % 6)
    notebook = nbformat.read(path, 4)
    [cell] = [cell for cell in notebook.cells if CHOICE.search(cell.source)]
    source, changed_lines = CHOICE.subn(r"\1\2", cell.source)
    cell.source = re.sub(r'"\w+/', '"openai/', source)  # every model goes to the local server
    execute(notebook, tmp_path)
    [results] = tmp_path.glob("runs/*/results.jsonl")
    assert changed_lines == 1
    assert {(r["judge"], r["status"]) for r in read_lines(results)} == {("openai/gpt-6-sol", "ok")}
