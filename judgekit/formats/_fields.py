"""The fields of a record beside its steps: ids, tools, settings, criteria and token usage."""

from collections.abc import Iterable
from typing import Any

from pydantic.alias_generators import to_camel

from judgekit.formats._failures import error_text
from judgekit.formats._unread import ARGUMENTS, UnreadCall, calls_in_fields
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    non_empty,
    number,
    parsed,
    snake_keys,
)
from judgekit.formats.chat._content import content_text
from judgekit.schema import Case

SETTINGS = (
    *("temperature", "top_p", "top_k", "seed", "max_tokens", "max_completion_tokens"),
    *("max_output_tokens", "reasoning_effort", "frequency_penalty", "presence_penalty"),
)
CASE_FIELDS = tuple(name for name in Case.model_fields if name not in ("task_id", "metadata"))
_INPUT = ("input_tokens", "prompt_tokens", "input", "prompt", "inputTokens", "promptTokens")
_OUTPUT = ("output_tokens", "completion_tokens", "output", "completion")
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
_CACHE_READ = (
    *("cached_tokens", "cache_read", "cache_read_input_tokens"),
    *("input_tokens_cache_read", "input_cache_read", "input_cached_tokens", "cachedInputTokens"),
)
# Where there is no total to go by, these are the counts that the input field leaves out.
_BESIDE_INPUT = (
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
    *("input_cache_read", "input_cache_creation", "input_cached_tokens"),
)


def read_fields(record: Json, used: Iterable[str] = ()) -> Json:
    """A `Trace`'s fields. What has no place in one goes to `metadata`, which no judge sees."""
    rest = {key: value for key, value in record.items() if key not in used and value is not None}

    def take(*keys: str, only: Any = object) -> Any:
        return next((rest.pop(k) for k in keys if k in rest and isinstance(rest[k], only)), None)

    agent = take("agent", "agent_name", only=str | dict)
    agent = agent if isinstance(agent, dict) else {"name": agent}
    settings = {key: rest.pop(key) for key in (*SETTINGS, "thinking") if key in rest}
    fields = non_empty(
        id=as_name(take("id", "trace_id", only=str | int | float)),
        task_id=take("task_id"),
        trial=as_name(take("trial", "trial_id", "epoch")),
        thread_id=as_name(take("thread_id", "conversation_id", "session_id")),
        instructions=_instructions(take("instructions", "system", "system_prompt")),
        tools=read_tools(take("tools", "functions")),
        final_answer=take("final_answer"),
        error=error_text(take("error")),
        usage=read_usage(take("usage", "token_usage", only=dict | int)),
        started_at=as_time(first(rest, "started_at", "start_time", "timestamp", "created_at")),
        duration_seconds=number(take("duration_seconds")),
        agent=non_empty(
            name=as_name(agent.get("name")),
            version=as_name(agent.get("version") or take("agent_version")),
            model=as_name(first(agent, "model", "model_name") or take("model", only=str)),
            settings=as_dict(agent.get("settings")) | settings,
        ),
        scores=as_dict(take("scores", only=dict)) | non_empty(reward=take("reward")),
    )
    if "final_state" in rest:
        fields["final_state"] = parsed(rest.pop("final_state"))
    if case := _take_case(rest):
        fields["case"] = {"task_id": fields.get("task_id"), **case}
    own = as_dict(take("metadata", only=dict))
    return fields | non_empty(metadata=own | rest)


def unread_fields(record: Json, used: Iterable[str] = ()) -> list[UnreadCall]:
    """The calls in those fields of a whole run's record that say nothing of its task or its end."""
    known = {*used, *CASE_FIELDS, "task", "final_answer", "instructions", "agent"}
    # Beside a whole run, these describe a phone call, a request or the exporter.
    for key in ("call", "invocation", "operation", "tool"):
        about = as_dict(record.get(key))
        is_flat = about and not any(isinstance(it, dict | list) for it in about.values())
        if is_flat and about.keys().isdisjoint((*ARGUMENTS, "command", "cmd")):
            known.add(key)
    return calls_in_fields(record, known, has_call=True)


def _take_case(rest: Json) -> Json:
    case = dict(rest.pop("case")) if isinstance(rest.get("case"), dict) else {}
    if "expected_goal" in rest:
        case["goal"] = rest.pop("expected_goal")
    for key in CASE_FIELDS:
        # Logs use these words for other things too: a `reference` is often an answer or a ticket.
        foreign = (key == "reference" and not isinstance(rest.get(key), list)) or (
            key in ("tags", "difficulty", "goal") and isinstance(rest.get(key), dict)
        )
        if key in rest and not foreign and (key != "tags" or rest[key]):
            case[key] = rest.pop(key)
    return case


def _instructions(value: Any) -> str | None:
    if isinstance(value, dict) and "type" not in value:
        prompts = {agent: content_text(prompt) for agent, prompt in value.items()}
        return "\n\n".join(f"{agent}:\n{prompt}" for agent, prompt in prompts.items() if prompt)
    return content_text(value)


def read_tools(value: Any) -> list[Json]:
    """Tool definitions, in any provider's form."""
    tools = []
    for entry in (it for given in as_list(parsed(value)) for it in _declarations(parsed(given))):
        tool = as_dict(as_dict(entry).get("function")) or as_dict(entry) or {"name": entry}
        schema = first(tool, "parameters", "input_schema", "inputSchema", "parameters_json_schema")
        if name := as_name(first(tool, "name", "type")):
            description, parameters = as_name(tool.get("description")), as_dict(parsed(schema))
            tool = non_empty(name=name, description=description, parameters=parameters)
            tools.append(tool | non_empty(agent=as_name(as_dict(entry).get("agent"))))
    return tools


def _declarations(entry: Any) -> list[Any]:
    """Gemini groups its functions in one entry, and writes their schemas in its own dialect."""
    functions = snake_keys(entry).get("function_declarations")
    if functions is None:
        return [entry]
    declared = map(snake_keys, as_dicts(functions))
    return [it | {"parameters": _json_schema(it.get("parameters"))} for it in declared]


def _json_schema(value: Any) -> Json | None:
    if not isinstance(value, dict):
        return None
    schema = {to_camel(key): it for key, it in snake_keys(value).items()}
    if (kind := lowered(schema.pop("type", None))) not in ("", "type_unspecified"):
        schema["type"] = [kind, "null"] if schema.pop("nullable", False) else kind
    properties = {name: _json_schema(it) for name, it in as_dict(schema.get("properties")).items()}
    return schema | non_empty(
        properties=properties,
        items=_json_schema(schema.get("items")),
        anyOf=[_json_schema(it) for it in as_list(schema.get("anyOf"))],
    )


def read_settings(value: Any) -> Json:
    """The sampling settings among a request's parameters, which may also hold keys and URLs."""
    request = as_dict(value)
    return non_empty(**{key: request.get(key) for key in (*SETTINGS, "thinking", "reasoning")})


def read_usage(value: Any) -> Json:
    """The fields of a `Usage`, with cached tokens counted in the input."""
    if value is None:
        return {}
    usage = _from_gemini(as_dict(value))
    given = _count(first(usage, *_INPUT))
    output = _count(first(usage, *_OUTPUT, "outputTokens", "completionTokens"))
    total = _count(first(usage, "total_tokens", "total", "totalTokens") if usage else value)
    cached = _count(first({**as_dict(first(usage, *_DETAILS)), **usage}, *_CACHE_READ))
    if given is None or output is None:
        return non_empty(input_tokens=given, output_tokens=output, total_tokens=total)
    # Langfuse takes every detail, such as `output_reasoning`, out of the count that it is part of.
    if "output" in usage:
        output += sum(_count(usage[key]) or 0 for key in usage if key.startswith("output_"))
    written = _count(usage.get("input_tokens_cache_write"))
    beside = sum(_count(dig(usage, key)) or 0 for key in _BESIDE_INPUT)
    if total and (cached or written or beside):
        given = max(given, total - output)
    elif "prompt_tokens" not in usage:
        given += beside
    return non_empty(input_tokens=given, output_tokens=output, cached_tokens=cached)


def _from_gemini(usage: Json) -> Json:
    """Gemini counts thoughts apart from the output, and its own tools' results from the input."""
    if first(usage, "prompt_token_count", "promptTokenCount", "totalTokenCount") is None:
        return usage
    counts = {key.removesuffix("_token_count"): _count(it) for key, it in snake_keys(usage).items()}

    def added(*names: str) -> int | None:
        return sum(counts.get(name) or 0 for name in names) if "prompt" in counts else None

    return {
        "prompt_tokens": added("prompt", "tool_use_prompt"),
        "completion_tokens": added("candidates", "thoughts"),
        "cached_tokens": counts.get("cached_content"),
        "total_tokens": counts.get("total"),
    }


def total_usage(calls: Iterable[Json]) -> Json:
    """The sum over model calls. A count that no call gives stays unknown."""
    total: Json = {}
    for usage in calls:
        for name, count in {"model_calls": 1, **usage}.items():
            total[name] = total.get(name, 0) + count
    return total


def _count(value: Any) -> int | None:
    amount = number(value)
    return None if amount is None else int(amount)
