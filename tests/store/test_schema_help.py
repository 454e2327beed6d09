import ast
import inspect
import pydoc
from itertools import pairwise

import pytest

import judgekit as jk
from judgekit.schema import Model


def models_under(base):
    for model in base.__subclasses__():
        if model.__module__.startswith("judgekit.schema."):
            yield model
            yield from models_under(model)


def help_of(model):
    return pydoc.plain(pydoc.render_doc(model))


@pytest.mark.parametrize("model", list(models_under(Model)))
def test_help_shows_every_field_docstring(model):
    body = ast.parse(inspect.getsource(model)).body[0].body
    shown = help_of(model)
    assert model.__name__ in shown
    for field, after in pairwise(body):
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
            assert f"{field.target.id}: {' '.join(after.value.value.split())}" in shown


def test_help_shows_inherited_fields():
    assert "verified: The quote was found in that step." in help_of(jk.Deduction)


def test_field_docstrings_stay_out_of_json_schemas():
    assert "The quote was found" not in str(jk.Verdict.model_json_schema())
    assert jk.Verdict.model_json_schema()["description"].startswith("A judge's own view")
