"""The Agent Trajectory Interchange Format."""

from collections.abc import Iterator

from judgekit.formats._builder import TraceBuilder, set_result
from judgekit.formats._failures import flagged_error
from judgekit.formats._fields import read_fields, read_tools, read_usage, total_usage, unread_fields
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    non_empty,
    number,
    text,
)
from judgekit.formats.chat._content import content_text, read_result
from judgekit.formats.chat._messages import add_message, read_message
from judgekit.formats.logs._atif_files import is_continuation
from judgekit.schema import InputError

_USED = ("schema_version", "steps", "subagent_trajectories", "trajectory_id", "final_metrics")
_ONE_PART = "the trajectory is one part of a run. Give the folder that holds all of its files."


def is_atif(record: Json) -> bool:
    return lowered(record.get("schema_version")).startswith("atif")


def read_atif(record: Json) -> Iterator[TraceBuilder]:
    builder = TraceBuilder(**read_fields(record, _USED))
    builder.fill(id=as_name(first(record, "trajectory_id", "session_id")))
    if is_continuation(record):
        builder.mark_incomplete(_ONE_PART)
    usages: list[Json] = []
    _add_trajectory(builder, record, usages, None)
    totals = as_dict(record.get("final_metrics"))
    stated = read_usage({key.removeprefix("total_"): count for key, count in totals.items()})
    stated.pop("total_tokens", None)
    builder.fields["usage"] = stated | total_usage(usages)
    yield builder


def _add_trajectory(
    builder: TraceBuilder, trajectory: Json, usages: list[Json], caller: str | None
) -> None:
    """`caller` is the step that handed work to this trajectory, if it is a sub-agent's."""
    agent = as_name(dig(trajectory, "agent", "name"))
    unplaced = as_dicts(trajectory.get("subagent_trajectories"))
    steps = as_dicts(trajectory.get("steps"))
    builder.add_tools(read_tools(dig(trajectory, "agent", "tool_definitions")), agent)
    builder.unread += unread_fields(trajectory, _USED)
    if trajectory.get("continued_trajectory_ref"):
        builder.mark_incomplete(_ONE_PART)
    seen: set[str | None] = set()
    for position, step in enumerate(steps, 1):
        source, content = lowered(step.get("source")), content_text(step.get("message"))
        if source not in ("system", "user", "agent"):
            raise InputError(f"step {position} needs a source of system, user or agent.")
        if step.get("is_copied_context") and (source == "agent" or content in seen):
            continue
        seen.add(content)
        own = as_name(step.get("step_id")) or str(position)
        source_id = f"{caller}.{own}" if caller else own
        if step is steps[-1] and not step.get("tool_calls"):
            # A sub-agent that no step refers to still ran before the answer.
            while unplaced:
                _add_trajectory(builder, unplaced.pop(0), usages, source_id)
        role = "system" if caller and source == "user" else source
        message = read_message({**step, "role": role, "observation": None})
        started_at = as_time(step.get("timestamp"))
        common = {"source_id": source_id, "parent_id": caller, "started_at": started_at}
        builder.turn += 1
        acting = bool(step.get("observation"))
        speaker = non_empty(agent=agent if source == "agent" else None)
        add_message(builder, message, acting=acting, internal=bool(caller), **common, **speaker)
        if source == "agent":
            calls = number(step.get("llm_call_count"))
            count = 1 if calls is None else int(calls)
            usages.append(read_usage(step.get("metrics")) | {"model_calls": count})
        results = as_dicts(dig(step, "observation", "results"))
        _add_results(builder, step, results, common)
        for result in results:
            for reference in as_dicts(result.get("subagent_trajectory_ref")):
                key = "trajectory_id" if reference.get("trajectory_id") else "session_id"
                found = next((it for it in unplaced if it.get(key) == reference.get(key)), None)
                if found:
                    unplaced.remove(found)
                    _add_trajectory(builder, found, usages, source_id)
                elif reference.get("trajectory_path"):
                    builder.mark_incomplete("a sub-agent's calls are in another file.")
    for rest in unplaced:
        _add_trajectory(builder, rest, usages, caller or "0")


def _add_results(builder: TraceBuilder, step: Json, results: list[Json], common: Json) -> None:
    calls = len(as_dicts(step.get("tool_calls")))
    # Some converters flag the failure of a step's only call on the step.
    shared = as_dict(step.get("extra")) if calls == 1 else {}
    if calls > 1 and len(results) == 1 and not results[0].get("source_call_id"):
        # One screen of output for several commands: it shows the state after the last.
        for _ in range(calls - 1):
            set_result(builder.call_for_result(None, None, **common), None)
    for result in results:
        part = read_result(result, result.get("content"), result.get("source_call_id"))
        if calls or part.call_id:
            error = part.error or flagged_error(shared | as_dict(result.get("extra")), part.value)
            set_result(builder.call_for_result(None, part.call_id, **common), part.value, error)
        elif observed := text(part.value):
            builder.add("system", text=observed, **common)
            if lowered(step.get("source")) == "agent" and not result.get("subagent_trajectory_ref"):
                builder.mark_incomplete("a step of the agent has an observation, but no tool call.")
