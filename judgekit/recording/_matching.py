"""Compare live arguments with recorded ones, in which secrets have become placeholders."""

import json
import re
from typing import Any
from urllib.parse import unquote

from judgekit.schema import PLACEHOLDER, as_text

Bindings = dict[str, str]
"""The live value for which each placeholder has been seen to stand."""


def matches(recorded: Any, live: Any, bindings: Bindings) -> bool:
    """A placeholder fits any value, but the same one throughout. Adds to `bindings`."""
    if isinstance(recorded, dict) and isinstance(live, dict):
        hidden = [key for key in recorded if key not in live]
        others = [key for key in live if key not in recorded]
        names = dict(zip(hidden, others, strict=False))
        return len(recorded) == len(live) and all(
            matches(key, names.get(key, key), bindings)
            and matches(value, live[names.get(key, key)], bindings)
            for key, value in recorded.items()
        )
    if isinstance(recorded, list) and isinstance(live, list):
        pairs = zip(recorded, live, strict=True)
        return len(recorded) == len(live) and all(matches(a, b, bindings) for a, b in pairs)
    if recorded == live:
        return isinstance(recorded, bool) == isinstance(live, bool)
    if not isinstance(recorded, str) or not PLACEHOLDER.search(recorded):
        return False
    try:  # Redaction writes JSON text anew, with its own spacing.
        return matches(json.loads(recorded), json.loads(live), bindings)
    except (ValueError, TypeError):
        return isinstance(live, str | int | float) and _fills(recorded, as_text(live), bindings)


def _fills(recorded: str, live: str, bindings: Bindings) -> bool:
    lead, *rests = PLACEHOLDER.split(recorded)
    if not live.startswith(lead) or not live.endswith(rests[-1]):
        return False
    at, last = len(lead), len(rests) - 1
    for position, placeholder in enumerate(PLACEHOLDER.findall(recorded)):
        rest = rests[position]
        end = len(live) - len(rest) if position == last else live.find(rest, at + 1)
        if end <= at:
            return False
        value, at = live[at:end], end + len(rest)
        # An agent may hand back a placeholder that it was served.
        if value != placeholder and (
            PLACEHOLDER.fullmatch(value)
            or _essence(bindings.setdefault(placeholder, value)) != _essence(value)
        ):
            return False
    return True


def _essence(value: str) -> str:
    """One value may be written with other spacing, case or escapes."""
    return re.sub(r"\W", "", unquote(value)).lower()


def restored(value: Any, bindings: Bindings) -> Any:
    """A copy, with the secrets that the agent itself has given back in their places."""
    if isinstance(value, dict):
        return {restored(key, bindings): restored(item, bindings) for key, item in value.items()}
    if isinstance(value, list):
        return [restored(item, bindings) for item in value]
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(("{", '["')):
        bindings = {key: json.dumps(it, ensure_ascii=False)[1:-1] for key, it in bindings.items()}
    return PLACEHOLDER.sub(lambda found: bindings.get(found[0], found[0]), value)
