"""A record's fields beside its steps: ids, tools, settings, criteria, scores and the rest."""

from collections.abc import Iterable
from typing import Any

from judgekit.formats._content import content_text
from judgekit.formats._failures import error_text
from judgekit.formats._unread import ARGUMENTS, Unread, in_fields
from judgekit.formats._usage import read_usage
from judgekit.formats._values import (
    Json,
    filled,
    first,
    label,
    listed,
    mapping,
    moment,
    number,
    parsed,
)
from judgekit.schema import Case

SETTINGS = (
    *("temperature", "top_p", "top_k", "seed", "max_tokens", "max_completion_tokens"),
    *("max_output_tokens", "reasoning_effort", "frequency_penalty", "presence_penalty"),
)
CASE_FIELDS = tuple(name for name in Case.model_fields if name not in ("task_id", "metadata"))


def read_fields(record: Json, used: Iterable[str] = ()) -> Json:
    """A `Trace`'s fields. What has no place in one goes to `metadata`, which no judge sees."""
    rest = {key: value for key, value in record.items() if key not in used and value is not None}

    def take(*keys: str, only: Any = object) -> Any:
        return next((rest.pop(k) for k in keys if k in rest and isinstance(rest[k], only)), None)

    agent = take("agent", "agent_name", only=str | dict)
    agent = agent if isinstance(agent, dict) else {"name": agent}
    settings = {key: rest.pop(key) for key in (*SETTINGS, "thinking") if key in rest}
    fields = filled(
        id=label(take("id", "trace_id", only=str | int | float)),
        task_id=take("task_id"),
        trial=label(take("trial", "trial_id", "epoch")),
        thread_id=label(take("thread_id", "conversation_id", "session_id")),
        instructions=_instructions(take("instructions", "system", "system_prompt")),
        tools=read_tools(take("tools", "functions")),
        final_answer=take("final_answer"),
        error=error_text(take("error")),
        usage=read_usage(take("usage", "token_usage", only=dict | int)),
        started_at=moment(first(rest, "started_at", "start_time", "timestamp", "created_at")),
        duration_seconds=number(take("duration_seconds")),
        agent=filled(
            name=label(agent.get("name")),
            version=label(agent.get("version") or take("agent_version")),
            model=label(first(agent, "model", "model_name") or take("model", only=str)),
            settings=mapping(agent.get("settings")) | settings,
        ),
        scores=mapping(take("scores", only=dict)) | filled(reward=take("reward")),
    )
    if "final_state" in rest:
        fields["final_state"] = parsed(rest.pop("final_state"))
    if case := _take_case(rest):
        fields["case"] = {"task_id": fields.get("task_id"), **case}
    own = mapping(take("metadata", only=dict))
    return fields | filled(metadata=own | rest)


def unread_fields(record: Json, used: Iterable[str] = ()) -> list[Unread]:
    """The calls in those fields of a whole run's record that say nothing of its task or its end."""
    known = {*used, *CASE_FIELDS, "task", "final_answer", "instructions", "agent"}
    # Beside a whole run, these describe a phone call, a request or the exporter.
    for key in ("call", "invocation", "operation", "tool"):
        about = mapping(record.get(key))
        is_flat = about and not any(isinstance(it, dict | list) for it in about.values())
        if is_flat and about.keys().isdisjoint((*ARGUMENTS, "command", "cmd")):
            known.add(key)
    return in_fields(record, known, has_call=True)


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
    for entry in map(parsed, listed(parsed(value))):
        tool = mapping(mapping(entry).get("function")) or mapping(entry) or {"name": entry}
        schema = first(tool, "parameters", "input_schema", "inputSchema", "parameters_json_schema")
        if name := label(first(tool, "name", "type")):
            description, parameters = label(tool.get("description")), mapping(parsed(schema))
            tool = filled(name=name, description=description, parameters=parameters)
            tools.append(tool | filled(agent=label(mapping(entry).get("agent"))))
    return tools


def read_settings(value: Any) -> Json:
    """The sampling settings among a request's parameters, which may also hold keys and URLs."""
    request = mapping(value)
    return filled(**{key: request.get(key) for key in (*SETTINGS, "thinking", "reasoning")})
