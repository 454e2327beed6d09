"""The trace builder. Every reader adds its steps to one, so all formats follow the same rules."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from itertools import pairwise, product
from typing import Any, NamedTuple

from judgekit.formats._failures import inferred_failure
from judgekit.formats._unread import UNKNOWN_TOOL, UnreadCall
from judgekit.formats._values import (
    Json,
    as_key,
    as_list,
    as_name,
    clean,
    first,
    non_empty,
    parsed,
    text,
)
from judgekit.schema import InputError, Trace, as_text

MAX_STEPS = 50_000
MAX_MESSAGES = 2 * MAX_STEPS  # A call and its result are two messages.
TOO_LONG = f"the trace has more than the limit of {MAX_STEPS:,} steps. Split it."
_NO_CALL = "a tool's result has no call, so the call's arguments are unknown."
_MAX_REASONS = 5
_PLAN = re.compile(
    r"\W*((my |the |initial |new |here is (my|the) |here's (my|the) )?plan|计划|规划)\**\s*[:：\n]",
    re.IGNORECASE,
)


class TraceBuilder:
    """Collects the `fields` and `steps` of a trace as plain values, until `finish` checks them."""

    def __init__(self, **fields: Any) -> None:
        self.fields = non_empty(**fields)
        self.steps: list[Json] = []
        self.turn = 0
        """Calls of one turn ran in parallel. A result, user or system step ends a turn."""
        self.unread: list[UnreadCall] = []
        self._pending = PendingCalls()
        self._submitted: list[Json] = []
        self._orphan_results: list[Json] = []
        self._tools: dict[str, dict[tuple[str | None, str], Json]] = {}

    def fill(self, **fields: Any) -> None:
        """Set those of the trace's fields that have no value yet."""
        self.fields = non_empty(**fields) | self.fields

    def mark_incomplete(self, reason: str) -> None:
        """Say why the trace is incomplete."""
        if reason not in (known := as_list(self.fields.get("incomplete"))):
            self.fields["incomplete"] = [*known, reason]

    def add_tools(self, tools: list[Json], agent: str | None) -> None:
        """Add the tools that an agent had."""
        for tool in tools:
            variants = self._tools.setdefault(tool["name"], {})
            variants.setdefault((agent, as_key(tool.get("parameters"))), tool)

    def add(self, kind: str, **step: Any) -> Json:
        if len(self.steps) >= MAX_STEPS:
            raise InputError(TOO_LONG)
        if kind in ("user", "system"):
            self.turn += 1
        self.steps.append({"kind": kind, **step})
        return self.steps[-1]

    def add_system(self, content: str, **step: Any) -> None:
        """A system message: the instructions if it leads the trace, and a step if it is later."""
        if self.steps:
            self.add("system", text=content, **step)
        elif content not in (known := self.fields.get("instructions", "")):
            self.fields["instructions"] = f"{known}\n\n{content}" if known else content

    def add_call(self, tool: str | None, arguments: Any, call_id: str | None, **step: Any) -> Json:
        """A call whose result is still to come."""
        call = self.add_call_step(tool, arguments, call_id, **step)
        keys = [("id", call_id), ("id", call_id, tool), ("tool", tool), "any"]
        # OpenLLMetry gives a Responses call its item's id, which the result does not repeat.
        keys += ["item"] if call_id and call_id.startswith("fc_") else []
        self._pending.add(call, self.turn, *keys)
        return call

    def add_call_step(
        self, tool: str | None, arguments: Any, call_id: str | None, **step: Any
    ) -> Json:
        """The step of a call, to which `call_for_result` joins no result."""
        if not tool and arguments is not None:
            self.mark_incomplete("a call names no tool.")
        step |= {"tool": tool or UNKNOWN_TOOL, "arguments": read_arguments(arguments)}
        return self.add("tool_call", call_id=call_id, unfinished=True, **step)

    def call_for_result(self, tool: str | None, call_id: str | None, **step: Any) -> Json:
        """The call that a result belongs to. A result without one gets a step of its own."""
        self.turn += 1
        keys: list[Hashable] = [("tool", tool), ("tool", None)] if tool else ["any"]
        if call_id is not None:
            without_id = ("id", None, tool) if tool else ("id", None)
            keys = [("id", call_id, tool), ("id", call_id), without_id, "item"]
        if (call := self._pending.take(*keys)) is None:
            self._orphan_results.append(call := self.add_call_step(tool, None, call_id, **step))
        return call

    def convert_to_reply(self, call: Json, answer: Any = None) -> None:
        """Turn the call by which a harness takes the final answer into a reply."""
        given = call["arguments"]
        content = text(answer) or text(first(given, "answer")) or text(given)
        kept = {key: call.get(key) for key in ("source_id", "agent", "started_at", "parent_id")}
        self._submitted.append(dict(call))
        call.clear()
        call.update(kept, kind="reply", text=content)

    def mark_text_before_calls(self) -> None:
        """Where text and calls are logged apart, a text that a call follows was no reply."""
        for step, after in pairwise(self.steps):
            if step["kind"] == "reply" and after["kind"] == "tool_call":
                step.update(kind=thought_kind(step["text"] or ""), visible=True)

    def finish(self, default_id: str) -> Trace:
        self._report_unread()
        fields = non_empty(tools=self._definitions()) | self.fields
        answer = fields["final_answer"] = text(fields.get("final_answer")) or self._last_reply()
        replies = (step.get("text") or "" for step in self.steps if step["kind"] == "reply")
        if answer and not any(answer.strip() in reply for reply in replies):
            self.add("reply", text=answer)
        if not self.steps and fields.get("error"):
            self.add("system", error=fields["error"])  # It crashed before its first step.
        if not self.steps:
            raise InputError("there is nothing to judge: the record holds no message or step.")
        times = (step["started_at"] for step in self.steps if step.get("started_at"))
        fields.setdefault("started_at", next(times, None))
        fields["steps"] = [{**step, "index": index} for index, step in enumerate(self.steps, 1)]
        return Trace.model_validate(clean(with_id(fields, default_id)))

    def _report_unread(self) -> None:
        orphans = (it for it in self._orphan_results if it.get("tool") != UNKNOWN_TOOL)
        if any(it.get("arguments") is None for it in orphans):
            self.mark_incomplete(_NO_CALL)
        if not self.unread:
            return
        calls = [step for step in self.steps if step["kind"] == "tool_call"] + self._submitted
        # What was found may lack the id, the tool or the arguments. All that it has must agree.
        known: set[tuple[str | None, ...]] = set()
        for call in calls:
            parts = call.get("call_id"), call.get("tool"), as_key(call.get("arguments") or {})
            known.update(product(*((part, None) for part in parts)))
        has_ids = any(call.get("call_id") for call in calls)
        reasons: dict[str, None] = {}
        for found in self.unread:
            call_id = found.call_id if has_ids else None
            given = None if found.arguments is None else as_key(read_arguments(found.arguments))
            if not (call_id or found.tool) or (call_id, found.tool, given) not in known:
                reasons[found.reason] = None
        for reason in list(reasons)[:_MAX_REASONS]:
            self.mark_incomplete(reason)

    def _definitions(self) -> list[Json]:
        """One for each name or, where agents' schemas differ, one for each agent."""
        tools = []
        for owned in self._tools.values():
            full = {key: tool for key, tool in owned.items() if tool.get("parameters")} or owned
            if len({schema for _, schema in full}) == 1:
                tools.append(next(iter(full.values())))
            else:
                tools += [tool | {"agent": agent} for (agent, _), tool in full.items()]
        return tools

    def _last_reply(self) -> str | None:
        # A user may write last. But if the run then crashed, that message has no answer.
        ends = ["reply", "tool_call"] + (["user"] if self.fields.get("error") else [])
        for step in reversed(self.steps):
            if step["kind"] in ends:
                return text(step.get("text")) if step["kind"] == "reply" else None
        return None


class Fragment(NamedTuple):
    """A part of a trace. The values of all with the same `build` and `key` are given to `build`."""

    build: Callable[[list[Any]], TraceBuilder]
    key: Hashable
    value: Any
    ordinal: float | None = None
    """Its number in its trace. Where the numbering starts again, so does a trace."""
    is_whole: bool = False
    """Its record holds all of the trace."""


def set_result(
    call: Json, result: Any, error: str | None = None, *, succeeded: bool = False
) -> None:
    """Give a call its result. An error that the file flags wins over one inferred from the text."""
    call["unfinished"] = False
    if result is not None and not (result == "" and (error or call.get("error"))):
        call["result"] = result
    if call.get("error") and not call.get("error_inferred"):
        return
    inferred, ambiguous = inferred_failure(call, None if error else result, succeeded=succeeded)
    if error or inferred:
        call.update(error=error or inferred, error_inferred=not error, ambiguous=False)
    elif ambiguous and not call.get("error"):
        call["ambiguous"] = True


def set_command_result(call: Json, output: Any, exit_code: int) -> None:
    """A command's exit code alone says whether it failed, whatever it printed."""
    error = f"exit code {exit_code}" if exit_code else None
    call.update(unfinished=False, result=output, exit_code=exit_code, error=error)


def read_arguments(value: Any) -> Json | str | None:
    """Arguments as an object. What is not one, such as a model's broken JSON, stays text."""
    if isinstance(value, str) and not value.strip():
        return {}
    arguments = parsed(value)
    return arguments if arguments is None or isinstance(arguments, dict) else as_text(value)


def thought_kind(content: str) -> str:
    return "plan" if _PLAN.match(content[:80]) else "thought"


def with_id(fields: Json, default: str) -> Json:
    """The record's own id, else its task and trial, else `default`, made from its position."""
    task, trial = as_name(fields.get("task_id")), as_name(fields.get("trial"))
    own = as_name(fields.get("id")) or (f"{task}-{trial}" if task and trial else task)
    return fields | ({"id": own} if own else {"id": default, "id_generated": True})


class PendingCalls:
    """Finds a result's call: in the latest turn that has a match, the first one still open.

    Ids may repeat or be missing, so a call is stored under several keys.
    """

    def __init__(self) -> None:
        self._turns: dict[Hashable, list[tuple[int, deque[list[Json]]]]] = defaultdict(list)

    def add(self, step: Json, turn: int, *keys: Hashable) -> None:
        entry = [step]  # Shared by all its keys, and emptied when the call is taken.
        for key in keys:
            turns = self._turns[key]
            if not turns or turns[-1][0] != turn:
                turns.append((turn, deque()))
            turns[-1][1].append(entry)

    def take(self, *keys: Hashable) -> Json | None:
        """The open call under the first of these keys that has one."""
        for key in keys:
            turns = self._turns.get(key, [])
            while turns:
                if not turns[-1][1]:
                    turns.pop()
                elif entry := turns[-1][1].popleft():
                    return entry.pop()
        return None
