"""A suite's judge settings, in place of the flags that were not typed."""

import json
from collections.abc import Set
from typing import Any

from judgekit.llm import ADDRESSES, shareable
from judgekit.store import load_suite


def flags_from_suite(given: dict[str, Any], typed: Set[str]) -> dict[str, Any]:
    """The values that the suite changes. A typed --judge of another model sets it aside."""
    path = given["suite"]
    if path is None or not path.expanduser().is_file():  # a pipe can be read only once
        return {}
    suite = load_suite(path)
    if given["judge"] not in (None, suite.judge and suite.judge.model):
        return {}
    changes: dict[str, Any] = {}
    for prefix, section in (("", suite.judge), ("second_", suite.second_judge)):
        if section is None or given.get(f"{prefix}judge", "") not in (None, section.model):
            continue
        settings = section.model_dump(exclude_none=True)
        settings["judge"], options = settings.pop("model"), settings.pop("options", {})
        typed_options = given[f"{prefix}options"] or []
        is_moved = any(each.partition("=")[0].strip() in ADDRESSES for each in typed_options)
        if is_moved or given[f"{prefix}api_base"] not in (None, section.api_base):
            settings.pop("api_key_env", None)  # the suite's secrets are for the suite's address
            options = shareable(options)
        changes |= {
            prefix + k: v for k, v in settings.items() if prefix + k in given.keys() - typed
        }
        if section.options is not None:
            as_flags = [
                f"{name}={json.dumps(value, default=str)}" for name, value in options.items()
            ]
            changes[f"{prefix}options"] = [*as_flags, *typed_options]
    return changes
