"""Visit every text and number in data, knowing the field that it stands under."""

import ast
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from judgekit.redaction._names import credential_kind

# A model's fields on which records are joined. They stay as they are.
_JOINED_ON = frozenset(
    "id trace_id task_id trial thread_id source_id call_id parent_id "
    "tool name agent rule dimension checked".split()
)
_PATTERNS = ("pattern", "secret_patterns")
# In `credentials: {...}`, these say whose they are.
_DESCRIBES = re.compile(
    r"(.*_)?(user|username|login|email|name|type|kind|id|host|port|url|domain|path|region|scopes?"
    r"|status|method|provider|description|expires|expiry|at|in)",
    re.IGNORECASE,
)
_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_SCHEMA_VALUES = ("default", "const", "example", "examples")
_LABELS = ("name", "key", "field", "label", "selector", "header", "element")
_LITERAL = re.compile(r"""\s*(?:\[\s*)?[\[{(]\s*(["'])|\s*\[\s*(["'])""")


def _holds_text(annotation: Any) -> bool:
    arguments, origin = get_args(annotation), get_origin(annotation)
    if origin is None:
        is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        return is_model or annotation in (str, Any, dict, list)
    inner = arguments[1:] if origin is dict else arguments
    return origin is not Literal and any(map(_holds_text, inner))


@cache
def _text_fields(model: type[BaseModel]) -> tuple[str, ...]:
    return tuple(
        name
        for name, field in model.model_fields.items()
        if _holds_text(field.annotation)
        and (name not in _JOINED_ON or hasattr(field.annotation, "model_fields"))
    )


def all_text(value: Any) -> str:
    """Every key and value in one text, for a quick look."""
    texts, pending = [], [value]
    for item in pending:
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, dict):
            pending += item
            pending += item.values()
        elif isinstance(item, list | tuple):
            pending += item
        elif isinstance(item, int | float):
            texts.append(str(item))
        elif item is not None and isinstance(item, BaseModel):
            pending += filter(None, map(item.__dict__.get, _text_fields(type(item))))
    return "\n".join(texts)


def field_paths(paths: Iterable[str]) -> re.Pattern[str] | None:
    """One pattern for the ends of dotted paths. Lists add nothing to a path."""
    patterns = []
    for path in paths:
        dotted = re.sub(r"^\$|\[[\d*]*\]", "", path).strip(".")
        # The recorder redacts each step by itself, outside any list of steps.
        names = re.sub(r"^steps(\.[*\d]+)?\.(?=(arguments|result)\b)", "", dotted).split(".")
        while names and names[-1] in ("*", "**"):
            names.pop()
        globs = (re.escape(name).replace(r"\*", "[^.]*") for name in names)
        parts = (r"(?:\..*)?" if g in ("[^.]*", "[^.]*" * 2) else rf"\.{g}" for g in globs)
        patterns.append("".join(parts))
    return re.compile(f"(?:{'|'.join(patterns)})$", re.IGNORECASE) if patterns else None


class Walk:
    """Copies data with `visit(text, kind)` applied. A part that does not change is not copied.

    `kind` is that of the secret which the text's field holds, if it holds one.
    """

    def __init__(
        self,
        visit: Callable[[str, str | None], str],
        fields: re.Pattern[str] | None,
        worth_parsing: Callable[[str], bool],
    ) -> None:
        self._visit, self._fields, self._worth_parsing = visit, fields, worth_parsing

    def over(self, value: Any, path: str = "", kind: str | None = None) -> Any:
        if isinstance(value, str):
            text = self._visit(value if kind else self._inside(value, path), kind)
            return value if text == value else text
        if isinstance(value, dict):
            return self._mapping(value, path, kind)
        if isinstance(value, list | tuple):
            items = [
                self.over(item, path, kind or _named_before(value, position))
                for position, item in enumerate(value)
            ]
            same = all(new is old for new, old in zip(items, value, strict=True))
            return value if same else items if isinstance(value, list) else tuple(items)
        if isinstance(value, int | float) and not isinstance(value, bool):
            text = self._visit(str(value), kind)
            return value if text == str(value) else text
        return self._model(value, path, kind) if isinstance(value, BaseModel) else value

    def _is_listed(self, path: str) -> bool:
        return bool(self._fields and self._fields.search(path))

    def _model(self, model: BaseModel, path: str, kind: str | None) -> BaseModel:
        changes = {}
        for name in _text_fields(type(model)):
            if (old := getattr(model, name)) is None:
                continue
            inner = f"{path}.{name}"
            new = self.over(old, inner, "field" if self._is_listed(inner) else kind)
            if new is not old:
                changes[name] = _still_pattern(new) if name in _PATTERNS else new
        return model.model_copy(update=changes) if changes else model

    def _mapping(self, mapping: dict[Any, Any], path: str, kind: str | None) -> dict[Any, Any]:
        is_schema = bool(kind) and _is_schema(mapping)
        described, kind = (kind, None) if is_schema else (None, kind)
        copy, same = {}, True
        for key, old in mapping.items():
            inner, own = f"{path}.{key}", credential_kind(str(key))
            if kind == "field" or self._is_listed(inner):
                held: str | None = own or "field"
            elif described and key in _SCHEMA_VALUES:
                held = described
            elif key in ("value", "text", "Value"):
                held = kind or self._named_beside(mapping, path)
            else:
                held = own or (None if not kind or _DESCRIBES.fullmatch(str(key)) else kind)
            name = key if own and key.isidentifier() else self._visit(str(key), None)
            name = key if name == str(key) else name
            copy[name] = new = self.over(old, inner, held)
            same = same and new is old and name is key
        return mapping if same else copy

    def _named_beside(self, mapping: dict[Any, Any], path: str) -> str | None:
        """As in `{"name": "Authorization", "value": …}`, or the filling of a form."""
        for key, name in mapping.items():
            if str(key).lower() in _LABELS and isinstance(name, str):
                listed = "field" if self._is_listed(f"{path}.{name}") else None
                if kind := credential_kind(name) or listed:
                    return kind
        return None

    def _inside(self, text: str, path: str) -> str:
        """JSON, or Python's print of it, is walked as the data that it stands for."""
        literal = _LITERAL.match(text)
        if literal and self._worth_parsing(text):
            is_json = '"' in literal.groups()
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                data = json.loads(text) if is_json else ast.literal_eval(text.strip())
                if (new := self.over(data, path)) is not data:
                    return json.dumps(new, ensure_ascii=False) if is_json else repr(new)
        return text


def _is_schema(mapping: dict[Any, Any]) -> bool:
    """A property of a JSON Schema describes a field, and holds a value of it only as a sample."""
    declared = mapping.get("type")
    types = declared if isinstance(declared, list) else [declared]
    is_typed = all(name in _SCHEMA_TYPES for name in types) and "value" not in mapping
    return is_typed or bool(mapping.keys() & {"anyOf", "oneOf", "allOf", "$ref", "enum"})


def _named_before(items: list[Any] | tuple[Any, ...], position: int) -> str | None:
    """As in `["--password", …]` and `("X-Api-Key", …)`, but not in a list of field names."""
    name = items[position - 1] if position else None
    if not isinstance(name, str) or not isinstance(items[position], str) or len(name) > 40:
        return None
    is_option = name.startswith("--") and "=" not in name and not items[position].startswith("-")
    is_header = len(items) == 2 and name.lower().startswith(("x-", "authorization", "cookie"))
    return credential_kind(name) if is_option or is_header else None


def _still_pattern(value: str | list[str]) -> str | list[str]:
    """A placeholder may have taken one bracket of a pair."""
    if isinstance(value, list):
        return [str(_still_pattern(item)) for item in value]
    try:
        return re.compile(value).pattern
    except re.error:
        return re.escape(value)
