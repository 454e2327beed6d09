"""YAML as people mean it, with errors that name the line."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import ValidationError

from judgekit.schema import InputError, Model, UnknownKeyError, describe_invalid
from judgekit.store._text import read_text

M = TypeVar("M", bound=Model)
Keys = Sequence[str | int]
_MOST_VALUES = 2_000_000
_LISTS_OF_TEXT = ("must_say", "expected_answer", "key_facts")
_HINTS = {
    "alias": "Put a value that starts with * in quotes.",
    "'\\t'": "Indent with spaces, not tabs.",
    "mapping values": 'Put a text that holds ": " in quotes, and a plain space after each key.',
    "unknown escape": "Put a pattern or a path in single quotes.",
}


class _Loader(yaml.SafeLoader):
    """Only JSON's own types are guessed: `no`, `007`, `12:30` and dates stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if key.value in _LISTS_OF_TEXT and isinstance(value, yaml.SequenceNode):
                _refuse_split_number(value)
            if key.value in _LISTS_OF_TEXT:  # 3.10 may be a version
                for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    item.tag = item.tag.replace(":float", ":str")
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f'"{key.value}" is given twice'
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _refuse_split_number(items: yaml.SequenceNode) -> None:
    """To YAML, [1,000] is two items."""
    for left, right in pairwise(items.value):
        both = f"{left.value},{right.value}"
        is_joined = right.start_mark.index - left.end_mark.index == 1
        is_plain = all(isinstance(n, yaml.ScalarNode) and not n.style for n in (left, right))
        if is_joined and is_plain and re.search(r"(?<!\d)\d{1,3},\d{3}(?!\d)", both):
            problem = f"{both} may be one item or two. Put it in quotes, or a space after the comma"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=left.start_mark)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]{0,30})",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            loader = _Loader(read_text(path))
            self._root = loader.get_single_node()
            if self._root and _count_values(self._root, {}) > _MOST_VALUES:
                raise InputError(f"it expands to more than {_MOST_VALUES:,} values.", path)
            self.value: Any = self._root and loader.construct_document(self._root)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            hint = next((f" {cure}" for sign, cure in _HINTS.items() if sign in str(error)), "")
            raise InputError(f"not valid YAML: {error.problem}.{hint}", path, line) from None
        except (yaml.YAMLError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"not valid YAML: {str(error).splitlines()[0]}.", path) from None
        except RecursionError:
            raise InputError("it is nested too deeply, or refers to itself.", path) from None

    def validate(self, kind: type[M], value: Any, at: Keys = ()) -> M:
        """`value`, which stands under the keys `at`, as a `kind`."""
        try:
            return kind.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            keys = [
                *at,
                *first["loc"],
                *([cause.key] if isinstance(cause, UnknownKeyError) else []),
            ]
            raise InputError(describe_invalid(error), self.path, self.line_of(keys)) from None

    def line_of(self, keys: Keys) -> int:
        """The line of the deepest of the keys that the file has."""
        node, line = self._root, 0
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                for name, child in node.value:
                    if name.value == str(key):
                        node, line = child, name.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and key in range(len(node.value)):
                node = node.value[int(key)]
                line = node.start_mark.line
        return line + 1


def _count_values(node: yaml.Node, known: dict[int, int]) -> int:
    """The size with every alias written out, which a small file can make enormous."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in known:
        children = (item[1] if isinstance(item, tuple) else item for item in node.value)
        known[id(node)] = 1 + sum(_count_values(child, known) for child in children)
    return known[id(node)]
