"""Apply a function to every text and number in nested data, with a hint from its field."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from judgekit.redaction._finders import in_commands
from judgekit.redaction._hints import (
    FIELD,
    Hint,
    Needs,
    describes,
    hint_in_secret,
    hint_of,
    hint_of_label,
)
from judgekit.redaction._tables import hints_for_row
from judgekit.schema import fingerprint

# A model's fields on which records are joined. They stay as they are.
_JOIN_KEYS = frozenset(
    "id trace_id task_id trial thread_id source_id call_id parent_id "
    "tool name agent rule dimension checked origins".split()
)
_PATTERNS = ("pattern", "secret_patterns")
_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_SCHEMA_VALUES = ("default", "const", "example", "examples")
# In a pair such as `{"name": "Authorization", "value": …}`, or in the filling of a form.
_LABEL = re.compile(
    r"(?:\w*(?:name|key|field|label|selector|element|locator|placeholder|xpath)|id|type|header"
    r"|target|css|variable|setting|option|(?:element|field|input)_?(?:id|type|description))",
    re.IGNORECASE,
)
_VALUE = re.compile(r"\w*value|(?:input_?)?text|text_to_type|keys|val|input|content", re.IGNORECASE)
_COLUMNS = ("columns", "column_names", "headers", "header", "fields")
_ROWS = ("rows", "data", "values", "records", "results")
_SECRET_DATA = ("data", "stringData")
_USERS = ("user", "username", "login")
_LITERAL = re.compile(r"""\s*(?:\[\s*)?[\[{(]\s*(["'])|\s*\[\s*(["'])""")


def all_text(value: Any) -> str:
    """Every key and value in one text, for a quick search."""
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


@cache
def _text_fields(model: type[BaseModel]) -> tuple[str, ...]:
    return tuple(
        name
        for name, field in model.model_fields.items()
        if _holds_text(field.annotation)
        and (name not in _JOIN_KEYS or hasattr(field.annotation, "model_fields"))
    )


def _holds_text(annotation: Any) -> bool:
    arguments, origin = get_args(annotation), get_origin(annotation)
    if origin is None:
        is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        return is_model or annotation in (str, Any, dict, list)
    inner = arguments[1:] if origin is dict else arguments
    return origin is not Literal and any(map(_holds_text, inner))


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


class TextMapper:
    """Copies data with `visit(text, hint)` applied. A part that does not change is not copied.

    `hint` is what the text's field, column or neighbour says of it.
    """

    def __init__(
        self,
        visit: Callable[[str, Hint | None], str],
        fields: re.Pattern[str] | None,
        worth_parsing: Callable[[str], bool],
    ) -> None:
        self._visit, self._fields, self._worth_parsing = visit, fields, worth_parsing

    def apply(self, value: Any, path: str = "", hint: Hint | None = None) -> Any:
        if isinstance(value, str):
            is_whole = hint and hint.needs == Needs.ANY
            inside = value if is_whole else self._inside(value, path, hint)
            text = self._visit(inside, None if not is_whole and _LITERAL.match(value) else hint)
            return value if text == value else text
        if isinstance(value, dict):
            return self._mapping(value, path, hint)
        if isinstance(value, list | tuple):
            return self._list(value, path, hint, [])
        if isinstance(value, int | float) and not isinstance(value, bool):
            text = self._visit(str(value), hint)
            return value if text == str(value) else text
        return self._model(value, path, hint) if isinstance(value, BaseModel) else value

    def _list(
        self, items: Sequence[Any], path: str, hint: Hint | None, columns: list[Hint | None]
    ) -> Any:
        """`columns` are those of the table of which `items` is a row, or all the rows."""
        hints, copy = _hints_for_items(items, columns), []
        for position, (item, own) in enumerate(zip(items, hints, strict=True)):
            if isinstance(item, list | tuple):
                copy.append(self._list(item, path, hint, columns))
                if position == 0 and not columns and not _is_header(item):
                    # The first row may name the columns, or be one of several pairs.
                    needs = Needs.UNUSUAL if len(item) == 2 and hint_of(str(item[0])) else Needs.ANY
                    columns = [column and column.at_least(needs) for column in _columns(item)]
            else:
                copy.append(self.apply(item, path, hint if hint == FIELD else own or hint))
        same = all(new is old for new, old in zip(copy, items, strict=True))
        return items if same else copy if isinstance(items, list) else tuple(copy)

    def _is_listed(self, path: str) -> bool:
        return bool(self._fields and self._fields.search(path))

    def _model(self, model: BaseModel, path: str, hint: Hint | None) -> BaseModel:
        changes: dict[str, Any] = {}
        for name in _text_fields(type(model)):
            if (old := getattr(model, name)) is None:
                continue
            inner = f"{path}.{name}"
            new = self.apply(old, inner, FIELD if self._is_listed(inner) else hint)
            if new is not old and name == "entry":
                # The gate tells violations apart by it, which a placeholder's number does not.
                changes[name] = f"pattern {fingerprint(old, 6)}"
            elif new is not old:
                changes[name] = _valid_pattern(new) if name in _PATTERNS else new
        return model.model_copy(update=changes) if changes else model

    def _mapping(self, mapping: dict[Any, Any], path: str, hint: Hint | None) -> dict[Any, Any]:
        is_schema = bool(hint) and _is_schema(mapping)
        described, hint = (hint, None) if is_schema else (None, hint)
        if hint and hint.needs == Needs.STRONG:
            hint = None  # most fields of a session are not secret
        elif hint and hint.needs == Needs.UNCOMMON:
            hint = hint.at_least(Needs.UNUSUAL)  # a parser's token has a kind and a text
        is_login = any(user in mapping for user in _USERS)
        if is_login and hint == Hint("key", Needs.UNUSUAL):
            hint = Hint("key", Needs.WORD)  # beside a user name, credentials are not qualifications
        copy, same = {}, True
        for key, old in mapping.items():
            inner, own = f"{path}.{key}", hint_of(str(key))
            if hint == FIELD or self._is_listed(inner):
                held: Hint | None = FIELD
            elif described and key in _SCHEMA_VALUES:
                held = described
            elif _VALUE.fullmatch(str(key)):
                held = self._named_beside(mapping, path) or own or hint
            elif key == "pass" and is_login:
                held = Hint("password")
            else:
                held = own or (None if not hint or describes(str(key)) else hint)
            name = key if own and str(key).isidentifier() else self._visit(str(key), None)
            name = key if name == str(key) else name
            if key in _ROWS and isinstance(old, list):
                columns = next(filter(None, (_columns(mapping.get(k)) for k in _COLUMNS)), [])
                copy[name] = new = self._list(old, inner, held, columns)
            elif key in _SECRET_DATA and mapping.get("kind") == "Secret" and isinstance(old, dict):
                data = {
                    k: self.apply(v, f"{inner}.{k}", held or hint_in_secret(str(k)))
                    for k, v in old.items()
                }
                copy[name] = new = old if data == old else data
            else:
                copy[name] = new = self.apply(old, inner, held)
            same = same and new is old and name is key
        return mapping if same else copy

    def _named_beside(self, mapping: dict[Any, Any], path: str) -> Hint | None:
        for key, name in islice(mapping.items(), 30):
            if isinstance(name, str) and _LABEL.fullmatch(str(key)):
                if self._is_listed(f"{path}.{name}"):
                    return FIELD
                if hint := hint_of_label(name):
                    return hint
        return None

    def _inside(self, text: str, path: str, hint: Hint | None) -> str:
        """Text that is JSON, or a Python literal, is treated as the data that it holds."""
        literal = _LITERAL.match(text)
        if literal and (hint or self._worth_parsing(text)):
            is_json = '"' in literal.groups()
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                data = json.loads(text) if is_json else ast.literal_eval(text.strip())
                if (new := self.apply(data, path, hint)) is not data:
                    return json.dumps(new, ensure_ascii=False) if is_json else repr(new)
        return text


def _is_schema(mapping: dict[Any, Any]) -> bool:
    """A property of a JSON Schema describes a field, and holds a value of it only as a sample."""
    declared = mapping.get("type")
    types = declared if isinstance(declared, list) else [declared]
    is_typed = all(name in _SCHEMA_TYPES for name in types) and "value" not in mapping
    return is_typed or bool(mapping.keys() & {"anyOf", "oneOf", "allOf", "$ref", "enum"})


def _columns(names: Any) -> list[Hint | None]:
    """The hints of a table's columns, or nothing if none of them holds secrets."""
    if not isinstance(names, list | tuple):
        return []
    plain = [name.get("name") if isinstance(name, dict) else name for name in names]
    hints = [hint_of(name) if isinstance(name, str) and len(name) <= 40 else None for name in plain]
    return hints if any(hints) else []


def _is_header(items: Sequence[Any]) -> bool:
    return len(items) == 2 and str(items[0]).lower().startswith(("x-", "authorization", "cookie"))


def _hints_for_items(items: Sequence[Any], columns: list[Hint | None]) -> list[Hint | None]:
    """For a table's row, `("X-Api-Key", …)` and a command's arguments, but no list of names."""
    hints: list[Hint | None] = [None] * len(items)
    if len(items) in (2, len(columns)):
        hints = hints_for_row(columns if len(columns) == len(items) else [], items)
    if not all(isinstance(item, str) for item in items):
        return hints
    if _is_header(items):
        return [None, hint_of(items[0])]
    if not any(item.startswith("-") for item in items):
        return hints
    # Which argument is a password depends on the program, as it does in a command line.
    starts = {span.start for span in in_commands(" ".join(items))}
    start = 0
    for position, (option, item) in enumerate(zip(["", *items], items, strict=False)):
        if start in starts:
            hints[position] = Hint("password")
        elif option.startswith("--") and "=" not in option and not item.startswith("-"):
            hints[position] = hint_of(option)
        start += len(item) + 1
    return hints


def _valid_pattern(value: str | list[str]) -> str | list[str]:
    """A placeholder may have taken one bracket of a pair."""
    if isinstance(value, list):
        return [str(_valid_pattern(item)) for item in value]
    try:
        return re.compile(value).pattern
    except re.error:
        return re.escape(value)
