"""Span attributes, whose dotted names stand for nested objects and lists."""

from typing import Any

from judgekit.formats._values import Json, mapping

_DEPTH = 12


def nested(attributes: Json, prefix: str) -> Json:
    """The attributes under `prefix`, as objects within objects."""
    tree: Json = {}
    for name, value in attributes.items():
        if name.startswith(f"{prefix}."):
            *path, last = name[len(prefix) + 1 :].split(".", _DEPTH)
            branch = tree
            for key in path:
                if not isinstance(branch.get(key), dict):
                    branch[key] = {}
                branch = branch[key]
            branch.setdefault(last, value)
    return tree


def numbered(branch: Any) -> list[Json]:
    """The objects under the keys 0, 1, 2 and so on, in that order. There may be gaps."""
    keys = [key for key in mapping(branch) if key.isdecimal()]
    return [mapping(branch[key]) for key in sorted(keys, key=lambda key: (len(key), key))]
