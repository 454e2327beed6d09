"""What a program may rely on, a line each in public_api.txt. No line is ever removed or changed."""

import inspect
import re
import tomllib
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel

import judgekit as jk
import judgekit.integrations
from judgekit.cli._main import app
from judgekit.pipeline._options import RunOptions
from judgekit.schema import Manifest, Suite, Summary

PROMISED = Path(__file__).with_name("public_api.txt")


def parameters_of(name, function):
    yield f"{name}()"
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, each in enumerate(parameters):
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        default = "" if each.default is each.empty else f"={each.default!r}"
        position = f" at {place}" if each.kind == each.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({stars}{each.name}{default}){position}"


def models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from models_in(inner)


def fields_of(model, seen):
    """Its fields, and those of every type that is reached through them."""
    if model not in seen:
        seen.add(model)
        model.model_rebuild()
        for name, field in model.model_fields.items():
            yield f"{model.__name__}.{name}"
            for inner in models_in(field.annotation):
                yield from fields_of(inner, seen)


def members_of(name, kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("judgekit")]
    for base in own:
        if inspect.isfunction(init := vars(base).get("__init__")) and base is not jk.Judge:
            attributes = re.findall(r"self\.([a-z]\w*)(?::[^=\n]+)? = ", inspect.getsource(init))
            yield from (f"{name}.{attribute}" for attribute in attributes)
    if issubclass(kind, Exception):
        yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:-2])
    elif kind is not jk.Run and any("__init__" in vars(base) for base in own):
        yield from parameters_of(name, kind)
    for member in {m for base in own for m in vars(base) if not m.startswith(("_", "model_"))}:
        value = getattr(kind, member, None)
        if inspect.isfunction(value):
            yield from parameters_of(f"{name}.{member}", value)
        elif not inspect.ismethod(value):  # a class method builds it for judgekit's own use
            yield f"{name}.{member}"


def python_names():
    seen = set()
    for module in jk, judgekit.integrations:
        for name in module.__all__:
            value = getattr(module, name)
            yield f"{module.__name__}.{name}"
            yield from (members_of if inspect.isclass(value) else parameters_of)(name, value)
            for model in models_in(value):
                yield from fields_of(model, seen)
    for model in Manifest, Suite, Summary:
        yield from fields_of(model, seen)
    yield from (f"evaluate(**options): {name}" for name in RunOptions.__annotations__)


def choices_in(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for inner in get_args(annotation) for choice in choices_in(inner)]


def flags():
    callbacks = {each.callback.__name__: each.callback for each in app.registered_commands}
    for name, command in typer.main.get_command(app).commands.items():
        yield f"$ {name}"
        annotations = inspect.signature(callbacks[name]).parameters
        for each in command.params:
            default = "required" if each.required else f"default {each.default}"
            for flag in each.opts + each.secondary_opts:
                yield f"$ {name} {flag}, {default}"
                choices = choices_in(annotations[each.name].annotation)
                yield from (f"$ {name} {flag} {choice}" for choice in choices)


def offered():
    return {*python_names(), *flags()}


def promised():
    return set(PROMISED.read_text("utf-8").splitlines())


def test_every_promise_is_kept():
    assert sorted(promised() - offered()) == []


def test_nothing_becomes_public_by_accident():
    """To promise something new, add the lines that this prints to public_api.txt."""
    assert sorted(offered() - promised()) == []


def test_manual_lists_every_public_name():
    page = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")
    commands = [f"judgekit {name}" for name in typer.main.get_command(app).commands]
    assert [name for name in [*jk.__all__, *commands] if f"`{name}" not in page] == []


def test_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert jk.__version__ == project["project"]["version"]
