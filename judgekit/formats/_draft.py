"""A trace in the making. Every reader adds to one, so that all keep the same conventions."""

import re
from collections.abc import Hashable
from itertools import pairwise, product
from typing import Any

from judgekit.formats import _limits
from judgekit.formats._failures import inferred_failure
from judgekit.formats._unread import UNKNOWN_TOOL, Unread
from judgekit.formats._values import Json, as_key, clean, filled, first, label, listed, parsed, text
from judgekit.formats._waiting import Waiting
from judgekit.schema import InputError, Trace, as_text

_MOST_SENTENCES = 5
_PLAN = re.compile(
    r"\W*((my |the |initial |new |here is (my|the) |here's (my|the) )?plan|计划|规划)\**\s*[:：\n]",
    re.IGNORECASE,
)


def read_arguments(value: Any) -> Json | str | None:
    """Arguments as an object. What is not one, such as a model's broken JSON, stays text."""
    if isinstance(value, str) and not value.strip():
        return {}
    arguments = parsed(value)
    return arguments if arguments is None or isinstance(arguments, dict) else as_text(value)


def thought_kind(said: str) -> str:
    return "plan" if _PLAN.match(said[:80]) else "thought"


class Draft:
    """`fields` are a `Trace`'s and `steps` hold a `Step`'s, as plain values until `finish`."""

    def __init__(self, **fields: Any) -> None:
        self.fields = filled(**fields)
        self.steps: list[Json] = []
        self.turn = 0
        """Calls of one turn ran in parallel. A result, or a word from outside, ends a turn."""
        self.unread: list[Unread] = []
        self._waiting = Waiting()
        self._submitted: list[Json] = []
        self._lone_results: list[Json] = []
        self._tools: dict[str, dict[tuple[str | None, str], Json]] = {}

    def offer(self, **fields: Any) -> None:
        """Set those of the trace's fields that have no value yet."""
        self.fields = filled(**fields) | self.fields

    def lacks(self, sentence: str) -> None:
        """Say why the trace is incomplete."""
        if sentence not in (known := listed(self.fields.get("incomplete"))):
            self.fields["incomplete"] = [*known, sentence]

    def define(self, tools: list[Json], agent: str | None) -> None:
        """Add the tools that an agent had."""
        for tool in tools:
            self._tools.setdefault(tool["name"], {}).setdefault(
                (agent, as_key(tool.get("parameters"))), tool
            )

    def add(self, kind: str, **step: Any) -> Json:
        if len(self.steps) >= _limits.STEPS:
            raise InputError(_limits.TOO_LONG)
        if kind in ("user", "system"):
            self.turn += 1
        self.steps.append({"kind": kind, **step})
        return self.steps[-1]

    def instruct(self, said: str, **step: Any) -> None:
        """A system message: the instructions if it leads the trace, and a step if it is later."""
        if self.steps:
            self.add("system", text=said, **step)
        elif said not in (known := self.fields.get("instructions", "")):
            self.fields["instructions"] = f"{known}\n\n{said}" if known else said

    def call(self, tool: str | None, arguments: Any, call_id: str | None, **step: Any) -> Json:
        """A call whose result is still to come."""
        call = self.lone_call(tool, arguments, call_id, **step)
        keys = [("id", call_id), ("id", call_id, tool), ("tool", tool), "any"]
        # OpenLLMetry gives a Responses call its item's id, which the result does not repeat.
        keys += ["item"] if call_id and call_id.startswith("fc_") else []
        self._waiting.add(call, self.turn, *keys)
        return call

    def lone_call(self, tool: str | None, arguments: Any, call_id: str | None, **step: Any) -> Json:
        """A call that no later result is joined to."""
        if not tool and arguments is not None:
            self.lacks("a call names no tool.")
        step |= {"tool": tool or UNKNOWN_TOOL, "arguments": read_arguments(arguments)}
        return self.add("tool_call", call_id=call_id, unfinished=True, **step)

    def answer(self, tool: str | None, call_id: str | None, **step: Any) -> Json:
        """The call that a result belongs to. A result without one gets a step of its own."""
        self.turn += 1
        keys: list[Hashable] = [("tool", tool), ("tool", None)] if tool else ["any"]
        if call_id is not None:
            without_id = ("id", None, tool) if tool else ("id", None)
            keys = [("id", call_id, tool), ("id", call_id), without_id, "item"]
        if (call := self._waiting.take(*keys)) is None:
            self._lone_results.append(call := self.lone_call(tool, None, call_id, **step))
        return call

    def submit(self, call: Json, answer: Any = None) -> None:
        """Turn the call by which a harness takes the final answer into the reply that it is."""
        given = call["arguments"]
        said = text(answer) or text(first(given, "answer")) or text(given)
        kept = {key: call.get(key) for key in ("source_id", "agent", "started_at", "parent_id")}
        self._submitted.append(dict(call))
        call.clear()
        call.update(kept, kind="reply", text=said)

    def mark_lead_ins(self) -> None:
        """Where text and calls are logged apart, a text that a call follows was no reply."""
        for step, after in pairwise(self.steps):
            if step["kind"] == "reply" and after["kind"] == "tool_call":
                step.update(kind=thought_kind(step["text"] or ""), visible=True)

    def finish(self, default_id: str) -> Trace:
        self._account()
        fields = filled(tools=self._definitions()) | self.fields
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

    def _account(self) -> None:
        if any(
            it.get("tool") != UNKNOWN_TOOL and it.get("arguments") is None
            for it in self._lone_results
        ):
            self.lacks("a tool's result has no call, so the call's arguments are unknown.")
        if not self.unread:
            return
        calls = [step for step in self.steps if step["kind"] == "tool_call"] + self._submitted
        # What was found may lack the id, the tool or the arguments. All that it has must agree.
        known = {
            key
            for it in calls
            for key in product(
                (it.get("call_id"), None),
                (it.get("tool"), None),
                (as_key(it.get("arguments") or {}), None),
            )
        }
        has_ids = any(call.get("call_id") for call in calls)
        sentences: dict[str, None] = {}
        for found in self.unread:
            call_id = found.call_id if has_ids else None
            given = None if found.arguments is None else as_key(read_arguments(found.arguments))
            if not (call_id or found.tool) or (call_id, found.tool, given) not in known:
                sentences[found.sentence] = None
        for sentence in list(sentences)[:_MOST_SENTENCES]:
            self.lacks(sentence)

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
        # A user may have the last word, but where the run then crashed, it went unanswered.
        ends = (
            ("reply", "tool_call", "user") if self.fields.get("error") else ("reply", "tool_call")
        )
        for step in reversed(self.steps):
            if step["kind"] in ends:
                return text(step.get("text")) if step["kind"] == "reply" else None
        return None


def settle(call: Json, result: Any, error: str | None = None, *, succeeded: bool = False) -> None:
    """Give a call its result. A failure that the file flags outranks one read from the text."""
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


def with_id(fields: Json, default: str) -> Json:
    """The record's own id, else its task and trial, else `default`, which names its place."""
    task, trial = label(fields.get("task_id")), label(fields.get("trial"))
    own = label(fields.get("id")) or (f"{task}-{trial}" if task and trial else task)
    return fields | ({"id": own} if own else {"id": default, "id_generated": True})
