"""A program that follows the user docs keeps working. public_api.txt lists what they show."""

import inspect
import re
import tomllib
from operator import attrgetter
from pathlib import Path
from typing import get_args

import pytest
import typer
from builders import short_trace
from pydantic import BaseModel

import judgekit as jk
import judgekit.integrations
from judgekit.cli._main import app

ROOT = Path(__file__).parents[2]
COMMANDS = typer.main.get_command(app).commands


def pinned():
    text = Path(__file__).with_name("public_api.txt").read_text("utf-8")
    return [line for line in re.sub(r"\n +", " ", text).splitlines() if line and line[0] != "#"]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """An object for each name whose attributes cannot be read from its class."""
    folder = tmp_path_factory.mktemp("public")
    run = jk.evaluate([short_trace()], out=folder / "run")
    with jk.Recorder(folder / "recorded") as recorder:
        recorder.user("Hello.")
    with jk.Replay(recorder.path, strict=False) as replay:
        jk.tool(lambda: None, name="not_recorded")()
    review = jk.Review(run, "sample")
    with review.serve("rater") as page:
        yield {
            "judgekit": jk,
            "load_traces": jk.load_traces([short_trace()]),
            "Run": run,
            "Review": review,
            "Review.serve": page,
            "Recorder": recorder,
            "Replay": replay,
            "LeftRecordingError": replay.divergence,
            "InputError": jk.InputError("cause"),
        }


def models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from models_in(inner)


def check_attributes(path, names, examples):
    if path in examples:
        found = dir(examples[path])
    else:
        name, _, field = path.partition(".")
        model = getattr(jk, name)
        model.model_rebuild()
        if field:
            model = next(models_in(model.model_fields[field].annotation))
        found = [*model.model_fields, *dir(model)]
    assert set(names.split()) <= set(found)


def check_arguments(path, arguments):
    shown = inspect.signature(eval(f"lambda {arguments}: None")).parameters.values()
    actual = inspect.signature(attrgetter(path)(jk))
    own = [each for each in actual.parameters.values() if each.name != "self"]
    required = [
        each for each in shown if each.default is each.empty and each.kind < each.VAR_POSITIONAL
    ]
    actual.replace(parameters=own).bind(*required)
    for place, each in enumerate(shown):
        if each.kind == each.KEYWORD_ONLY:
            assert each.name in actual.parameters
            found = actual.parameters[each.name]
        else:
            found = own[place]
            assert each.kind in (found.kind, each.POSITIONAL_ONLY)
            assert found.kind != each.KEYWORD_ONLY
            assert each.kind == each.POSITIONAL_ONLY or found.name == each.name
        assert each.default in (..., each.empty, found.default), each.name


def check_flags(call, flags):
    name, *arguments = call.split()
    command = COMMANDS[name]
    command.make_context(name, [*arguments])
    options = {flag: each for each in command.params for flag in each.opts + each.secondary_opts}
    for flag, sign, value in re.findall(r"(--[\w-]+)([=:]?)(\S*)", flags):
        assert flag in options
        if sign == "=":
            assert str(options[flag].default) == value, flag
        elif sign == ":":
            command.make_context(name, [*arguments, flag, value])


def check(line, examples):
    subjects, sign, rest = re.split(r"(: |\(| < )", line.removeprefix("$ "), maxsplit=1)
    for subject in subjects.split(", "):
        if line.startswith("$"):
            check_flags(subject, rest)
        elif sign == "(":
            check_arguments(subject, rest.removesuffix(")"))
        elif sign == ": ":
            check_attributes(subject, rest, examples)
        else:
            assert issubclass(getattr(jk, subject), getattr(jk, rest))


@pytest.mark.parametrize("line", pinned(), ids=lambda line: line[:40])
def test_what_the_docs_show_still_works(line, examples):
    check(line, examples)


@pytest.mark.parametrize(
    "line",
    [
        "judgekit: evaluate_all",
        "Run: verdicts",
        "Summary.trust: level",
        "load_run(path)",
        "load_run(folder, *, strict=...)",
        "evaluate(traces, /, *, rubrik=None)",
        "load_traces(source, format=None)",
        "crosscheck(a)",
        "LLMJudge(model, *, retries=3)",
        "JudgeError < InputError",
        "$ show RUN: --short",
        "$ report RUN: --most-traces=5",
        "$ report RUN: --format:pdf",
        "$ compare BASELINE: --json",
    ],
)
def test_broken_promise_is_noticed(line, examples):
    with pytest.raises((AssertionError, TypeError, typer.BadParameter)):
        check(line, examples)


def test_manual_lists_every_public_name():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    commands = [f"judgekit {name}" for name in COMMANDS]
    assert [name for name in [*jk.__all__, *commands] if f"`{name}`" not in page] == []


def test_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    assert jk.__version__ == project["project"]["version"]
