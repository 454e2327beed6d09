"""Check a call's arguments against its tool's JSON Schema."""

import json
import re
from functools import lru_cache
from typing import Any

from judgekit.schema import Step, Trace, shorten


def schema_faults(trace: Trace) -> dict[int, str | None]:
    """By step, for each call that can be checked: its first fault, or `None` if it is valid."""
    validators: dict[tuple[str | None, str | None], list[Any]] = {}
    faults: dict[int, str | None] = {}
    for call in trace.calls:
        if (key := (call.agent, call.tool)) not in validators:
            schemas = [tool.parameters for tool in trace.tools_for(call) if tool.parameters]
            made = (_validator(json.dumps(schema, default=str)) for schema in schemas)
            validators[key] = [validator for validator in made if validator]
        if checks := [_checked(call, validator) for validator in validators[key]]:
            # Of several definitions that the call may have used, it has to fit one.
            faults |= min(checks, key=lambda check: bool(check.get(call.index)))
        elif isinstance(call.arguments, str) and call.arguments.lstrip().startswith("{"):
            faults[call.index] = "they are not JSON"
    return faults


def _checked(call: Step, validator: Any) -> dict[int, str | None]:
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    if isinstance(call.arguments, str):
        return {call.index: "they are not a JSON object"}
    try:
        fault = best_match(validator.iter_errors(call.arguments or {}))
    except (Unresolvable, RecursionError, re.error):
        return {}
    place = f"{'.'.join(map(str, fault.absolute_path))}: " if fault and fault.absolute_path else ""
    return {call.index: fault and place + shorten(fault.message, 160)}


@lru_cache(maxsize=512)
def _validator(schema_text: str) -> Any:
    """`None` for a schema that is itself invalid: that is no fault of the agent's."""
    import jsonschema
    from referencing import Registry

    schema = json.loads(schema_text)
    try:
        kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        kind.check_schema(schema)
    except (jsonschema.SchemaError, TypeError, AttributeError):
        return None
    # An empty registry, so that a $ref in a trace never makes judgekit fetch an address.
    return kind(schema, registry=Registry())
