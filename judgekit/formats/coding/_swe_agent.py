"""SWE-agent's `.traj` files.

`trajectory` has every action with its raw output, also those that the harness refused. `history`
has what the model saw: the prompts, any demonstration, and the function calls.
"""

import re
from collections import deque
from collections.abc import Iterator
from itertools import pairwise, takewhile

from judgekit.formats._builder import TraceBuilder, set_result, thought_kind
from judgekit.formats._fields import read_settings, read_usage
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_name,
    dig,
    first,
    non_empty,
    number,
    parsed,
    text,
)
from judgekit.formats.chat._content import content_text, read_call
from judgekit.formats.coding._benchmark import NOT_ENDED, add_fields, objects, start_run
from judgekit.schema import InputError

_USED = ("trajectory", "history", "info", "replay_config", "attempts")
# The harness ends a run with a step in the agent's name.
_EXIT = re.compile(r"exit_(cost|context|error|format|api)\Z")
_EXIT_THOUGHT = re.compile("Exit(ing)? due to ")
# No exit code is recorded. These are the words of the harness and of its editors.
_FAILED = re.compile(
    r"\s*(Your proposed edit has introduced new syntax error|No replacement was performed"
    r"|Your edit was not applied|Your bash command contained syntax errors|EXECUTION TIMED OUT"
    r"|The command (?s:.*?) was cancelled because it took more than)"
)


def is_swe_agent(record: Json) -> bool:
    if attempts := as_dicts(record.get("attempts")):
        return is_swe_agent(attempts[0])
    steps, history = as_dicts(record.get("trajectory")), as_dicts(record.get("history"))
    if "trajectory" in record and "info" in record and "environment" in record:
        return bool(history) or any("response" in step for step in steps)
    return any(step.keys() >= {"action", "observation", "response", "state"} for step in steps) or (
        any(turn.keys() >= {"role", "agent", "thought", "action"} for turn in history)
    )


def read_swe_agent(record: Json) -> Iterator[TraceBuilder | InputError]:
    attempts = objects(record, "attempts")
    for trial, attempt in enumerate(attempts, 1):
        yield _read_attempt(attempt | {"trial": trial})
    if not attempts:
        yield _read_attempt(record)
    elif "trajectory" not in record:
        yield InputError("the run was stopped. Its last attempt may be in an attempt_N folder.")


def _read_attempt(record: Json) -> TraceBuilder:
    info, config = as_dict(record.get("info")), parsed(record.get("replay_config"))
    model = dig(config, "agent", "model")
    builder = start_run(
        record,
        _USED,
        name="SWE-agent",
        version=as_name(info.get("swe_agent_version")),
        model=as_name(dig(model, "name")),
        settings=read_settings(model),
    )
    builder.fill(task_id=as_name(dig(config, "problem_statement", "id")))
    history = [it for it in objects(record, "history") if not it.get("is_demo")]
    for message in takewhile(lambda it: it.get("role") != "assistant", history):
        content = content_text(message.get("content")) or ""
        if message.get("role") == "system":
            builder.add_system(content)
        else:
            builder.add("system" if builder.steps else "user", text=content)
    turns = deque(it for it in history if it.get("role") == "assistant")
    _add_steps(builder, objects(record, "trajectory") or _steps_of(history), turns)
    status = as_name(info.get("exit_status"))
    if info and status not in ("submitted", "exit_command"):
        builder.fill(error=f"the run ended with the status {status}." if status else NOT_ENDED)
    stats = as_dict(info.get("model_stats"))
    tokens = {"input": stats.get("tokens_sent"), "output": stats.get("tokens_received")}
    usage = read_usage(tokens) if any(tokens.values()) else {}
    builder.fill(usage=usage | non_empty(model_calls=stats.get("api_calls")))
    builder.fill(final_answer=(text(info.get("submission")) or "").lstrip())
    add_fields(builder, "metadata", exit_status=status, model_stats=stats)
    return builder


def _steps_of(history: list[Json]) -> list[Json]:
    """The steps of a file that has only a history, as a demonstration may."""
    return [
        turn | ({"observation": after.get("content")} if after.get("role") != "assistant" else {})
        for turn, after in pairwise([*history, {"role": "assistant"}])
        if turn.get("role") == "assistant"
    ]


def _add_steps(builder: TraceBuilder, steps: list[Json], turns: deque[Json]) -> None:
    has_history = bool(turns)
    for position, step in enumerate(steps):
        if "action" not in step:
            raise InputError(f"step {position} (counting from 0) has no action.")
        action, source = _action(step), {"source_id": str(position)}
        turn = turns.popleft() if turns and _action(turns[0]) == action else {}
        thought = (content_text(step.get("thought")) or "").strip()
        if _EXIT.match(action) or (not action and _EXIT_THOUGHT.match(thought)):
            builder.add("system", text=thought or action, **source)
            continue
        if reasoning := content_text(first(turn, "reasoning_content", "thinking_blocks")):
            builder.add("thought", text=reasoning, **source)
        if said := thought or (not action and content_text(first(step, "response", "content"))):
            builder.add(thought_kind(said), text=said, visible=True, **source)
        made = [
            read_call(call) for call in as_dicts(turn.get("tool_calls") or step.get("tool_calls"))
        ]
        calls = [builder.add_call_step(it.tool, it.value, it.call_id, **source) for it in made]
        if not action and not calls:
            builder.add("system", text="Format error: the reply held no action.", **source)
            continue
        call = (
            calls[0]
            if calls
            else builder.add_call_step("bash", {"command": action}, None, **source)
        )
        call["duration_seconds"] = number(step.get("execution_time"))
        output = content_text(step.get("observation")) or ""
        if has_history and not turn and not output:
            set_result(call, None, "the harness refused the command, and did not run it.")
        elif "observation" in step:
            set_result(
                call, output, output.strip().splitlines()[0] if _FAILED.match(output) else None
            )
    if any(_action(turn) or turn.get("tool_calls") for turn in turns):
        builder.mark_incomplete("the history has an action that the trajectory lacks.")


def _action(step: Json) -> str:
    return (text(step.get("action")) or "").strip()
