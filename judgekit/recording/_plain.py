"""An agent's live objects as JSON data, without changing them or using them up."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from datetime import date, time
from enum import Enum
from typing import Any

_DEEPEST = 60


def plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """A copy, so that what the agent later does to the object does not change the record."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int):
        return value
    if id(value) in within or len(within) > _DEEPEST:
        return "…"
    within = (*within, id(value))
    try:
        if isinstance(value, Mapping):
            return {plain(str(key)): plain(item, within) for key, item in list(value.items())}
        if isinstance(value, list | tuple):
            return [plain(item, within) for item in value]
        return plain(_unpacked(value), within)
    except Exception:  # An object that cannot describe itself must not break the agent.
        return f"<{type(value).__name__}>"


def _unpacked(value: Any) -> Any:
    kind: Any = type(value)
    if isinstance(value, bytes | bytearray):
        return "[binary data]"
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, date | time):
        return value.isoformat()
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    for method in ("model_dump", "tolist"):
        if hasattr(kind, method):
            return getattr(value, method)()
    # A memory address would differ from run to run.
    has_no_text = kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__
    is_opaque = has_no_text or isinstance(value, Iterator) or callable(value)
    return f"<{kind.__name__}>" if is_opaque else str(value)
