"""tau2-bench's results: each simulation, with its task under `task`."""

from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import TraceBuilder
from judgekit.formats._fields import read_fields, read_settings, read_tools
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    dig,
    non_empty,
    number,
)
from judgekit.formats.chat._conversation import add_messages, read_messages
from judgekit.schema import InputError

_FINISHED = (None, "user_stop", "agent_stop")
_USED = ("messages", "ticks", "timestamp", "policy")
_SPLIT = (
    "the simulations are in files of their own, which are read without their tasks. "
    'To join them, run tau2\'s Results.load(FOLDER).save(FILE, format="json").'
)


def is_tau2(record: Json) -> bool:
    if "tasks" in record:
        return bool(record.keys() & {"simulations", "simulation_index"})
    return record.keys() >= {"task_id", "termination_reason", "reward_info", "messages"}


def read_tau2(record: Json) -> Iterator[TraceBuilder | InputError]:
    tasks = {as_name(task.get("id")): task for task in as_dicts(record.get("tasks"))}
    is_alone = "tasks" not in record
    simulations = [record] if is_alone else as_list(record.get("simulations"))
    if not simulations:
        is_split = record.get("simulation_index")
        raise InputError(_SPLIT if is_split else "there is nothing to judge: no simulation ran.")
    info = {} if is_alone else as_dict(record.get("info"))
    for simulation in map(as_dict, simulations):
        try:
            yield _read_simulation(simulation, tasks.get(as_name(simulation.get("task_id"))), info)
        except InputError as error:
            yield error


def _read_simulation(simulation: Json, task: Json | None, info: Json) -> TraceBuilder:
    if simulation.get("ticks") and not simulation.get("messages"):
        raise InputError("a voice simulation has ticks in place of messages, and is not read.")
    given = [it for message in as_list(simulation.get("messages")) for it in _unpacked(message)]
    own = [message for message in given if _is_users_tool(message)]
    rest = non_empty(task=task, user_tool_messages=own)
    builder = TraceBuilder(**read_fields(simulation | rest, _USED))
    ending, agent = simulation.get("termination_reason"), as_dict(info.get("agent_info"))
    environment = as_dict(info.get("environment_info"))
    builder.fill(
        instructions=simulation.get("policy") or environment.get("policy"),
        error=None if ending in _FINISHED else f"the simulation ended with {ending}",
        duration_seconds=number(simulation.get("duration")),
        scores=non_empty(reward=dig(simulation, "reward_info", "reward")),
    )
    builder.fields["agent"] = non_empty(
        name=agent.get("implementation"),
        model=agent.get("llm"),
        settings=read_settings(agent.get("llm_args")),
    )
    for name, tool in as_dict(environment.get("tool_defs")).items():
        about = {"description": dig(tool, "doc"), "parameters": dig(tool, "params")}
        builder.add_tools(read_tools({"name": name, **about}), None)
    add_messages(builder, read_messages([_as_the_agent_saw(message) for message in given]))
    return builder


def _unpacked(message: Any) -> list[Any]:
    return as_list(dig(message, "tool_messages")) or [message]


def _is_users_tool(message: Any) -> bool:
    """The simulated user has tools too, such as a phone's settings. The agent sees none of that."""
    is_call = dig(message, "role") == "user" and dig(message, "tool_calls")
    return bool(is_call) or dig(message, "requestor") == "user"


def _as_the_agent_saw(message: Any) -> Any:
    if _is_users_tool(message):
        return {"role": "user"}  # It gives no step, and the others keep their positions.
    if not isinstance(message, dict):
        return message
    # `raw_data` repeats the message as the provider sent it.
    kept = {key: value for key, value in message.items() if key != "raw_data"}
    if message.get("role") != "tool":
        return kept
    flag = kept.pop("error", None)
    return kept | {"tool_call_id": as_name(message.get("id")), "is_error": flag or None}
