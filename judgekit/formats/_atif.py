"""The Agent Trajectory Interchange Format."""

from collections.abc import Iterator

from judgekit.formats._content import content_text, read_result
from judgekit.formats._draft import Draft, settle
from judgekit.formats._failures import flagged_error
from judgekit.formats._fields import read_fields, read_tools, unread_fields
from judgekit.formats._messages import add_message, read_message
from judgekit.formats._usage import read_usage, total_usage
from judgekit.formats._values import (
    Json,
    dig,
    filled,
    first,
    label,
    mapping,
    mappings,
    moment,
    number,
    text,
    word,
)
from judgekit.schema import InputError

_USED = ("schema_version", "steps", "subagent_trajectories", "trajectory_id", "final_metrics")


def is_atif(record: Json) -> bool:
    return word(record.get("schema_version")).startswith("atif")


def read_atif(record: Json) -> Iterator[Draft]:
    draft = Draft(**read_fields(record, _USED))
    draft.offer(id=label(first(record, "trajectory_id", "session_id")))
    steps = mappings(record.get("steps"))
    if record.get("continued_trajectory_ref") or dig(steps and steps[0], "is_copied_context"):
        draft.lacks("the trajectory is one part of a run, whose other calls are in another file.")
    usages: list[Json] = []
    _add_trajectory(draft, record, usages, None)
    totals = mapping(record.get("final_metrics"))
    stated = read_usage({key.removeprefix("total_"): count for key, count in totals.items()})
    stated.pop("total_tokens", None)
    draft.fields["usage"] = stated | total_usage(usages)
    yield draft


def _add_trajectory(draft: Draft, trajectory: Json, usages: list[Json], caller: str | None) -> None:
    """`caller` is the step that handed work to this trajectory, if it is a sub-agent's."""
    agent = label(dig(trajectory, "agent", "name"))
    unplaced = mappings(trajectory.get("subagent_trajectories"))
    steps = mappings(trajectory.get("steps"))
    draft.define(read_tools(dig(trajectory, "agent", "tool_definitions")), agent)
    draft.unread += unread_fields(trajectory, _USED)
    said: set[str | None] = set()
    for position, step in enumerate(steps, 1):
        source, content = word(step.get("source")), content_text(step.get("message"))
        if source not in ("system", "user", "agent"):
            raise InputError(f"step {position} needs a source of system, user or agent.")
        if step.get("is_copied_context") and (source == "agent" or content in said):
            continue
        said.add(content)
        own = label(step.get("step_id")) or str(position)
        source_id = f"{caller}.{own}" if caller else own
        if step is steps[-1] and not step.get("tool_calls"):
            # A sub-agent that no step refers to still ran before the answer.
            while unplaced:
                _add_trajectory(draft, unplaced.pop(0), usages, source_id)
        role = "system" if caller and source == "user" else source
        message = read_message({**step, "role": role, "observation": None})
        place = {
            "source_id": source_id,
            "parent_id": caller,
            "started_at": moment(step.get("timestamp")),
        }
        draft.turn += 1
        add_message(
            draft,
            message,
            acting=bool(step.get("observation")),
            internal=bool(caller),
            **place,
            **filled(agent=(source == "agent" and agent) or None),
        )
        if source == "agent":
            calls = number(step.get("llm_call_count"))
            usages.append(
                read_usage(step.get("metrics"))
                | {"model_calls": 1 if calls is None else int(calls)}
            )
        results = mappings(dig(step, "observation", "results"))
        _add_results(draft, step, results, place)
        for result in results:
            for reference in mappings(result.get("subagent_trajectory_ref")):
                key = "trajectory_id" if reference.get("trajectory_id") else "session_id"
                if found := next(
                    (it for it in unplaced if it.get(key) == reference.get(key)), None
                ):
                    unplaced.remove(found)
                    _add_trajectory(draft, found, usages, source_id)
                elif reference.get("trajectory_path"):
                    draft.lacks("a sub-agent's calls are in another file.")
    for rest in unplaced:
        _add_trajectory(draft, rest, usages, caller or "0")


def _add_results(draft: Draft, step: Json, results: list[Json], place: Json) -> None:
    calls = len(mappings(step.get("tool_calls")))
    # Some converters flag the failure of a step's only call on the step.
    shared = mapping(step.get("extra")) if calls == 1 else {}
    if calls > 1 and len(results) == 1 and not results[0].get("source_call_id"):
        # One screen of output for several commands: it shows the state after the last.
        for _ in range(calls - 1):
            settle(draft.answer(None, None, **place), None)
    for result in results:
        part = read_result(result, result.get("content"), result.get("source_call_id"))
        if calls or part.call_id:
            error = part.error or flagged_error(shared | mapping(result.get("extra")), part.value)
            settle(draft.answer(None, part.call_id, **place), part.value, error)
        elif observed := text(part.value):
            draft.add("system", text=observed, **place)
            if word(step.get("source")) == "agent" and not result.get("subagent_trajectory_ref"):
                draft.lacks("a step of the agent has an observation, but no tool call.")
