"""What the sessions of command-line agents share: a harness's messages, and sub-agents."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from judgekit.formats._builder import MAX_STEPS, TOO_LONG, TraceBuilder
from judgekit.formats._fields import total_usage
from judgekit.formats._unread import UnreadCall
from judgekit.formats._values import Json, as_list
from judgekit.formats.chat._content import read_content
from judgekit.schema import InputError

SUB_AGENT_FILE = "judgekit.sub_agent_file"
"""The field that marks a record of a sub-agent's own file, and names that file."""
INTERRUPTED = "the user interrupted the run."
REWOUND = "The user rewound the conversation. The steps that were taken back are kept above."
CUT_OFF = "the output ends before its run does, so later calls may be missing."
SEVERAL_SESSIONS = "the file holds several sessions, read as one. Keep each in a file of its own."
_NO_SUB_AGENT = (
    "a sub-agent's calls are missing. Keep its file where the tool wrote it, beside the session's."
)
_OPENING_TAG = re.compile(r"\s*<([\w-]+)[^<>]*>")


class AgentLog(TraceBuilder):
    """The steps of one agent of a session."""

    def __init__(self, harness: re.Pattern[str] | None = None) -> None:
        super().__init__()
        self._harness = harness
        """Matches the start of what the harness writes in the user's name."""
        self.calls: dict[str | None, Json] = {}
        self.usages: dict[Any, Json] = {}
        """Of each model call, under a key that its repeated records share."""
        self.delegated: dict[str | None, int] = {}
        """The calls that started a sub-agent, each with the least number of calls that it made."""
        self.name = "sub-agent"
        self.caller: str | None = None
        """The id of the call that started this agent."""
        self._stop: tuple[int, str] | None = None

    def add_call(self, tool: str | None, arguments: Any, call_id: str | None, **step: Any) -> Json:
        call = self.calls[call_id] = super().add_call(tool, arguments, call_id, **step)
        return call

    def add_prompt(self, texts: Iterable[str], **step: Any) -> None:
        """A message with the user's role. What the harness put into it is not the user's turn."""
        typed = []
        for content in texts:
            at = 0
            while self._harness and self._harness.match(content, at):
                tag = _OPENING_TAG.match(content, at)
                end = content.find(f"</{tag[1]}>", at) if tag else -1
                end = end + len(tag[1]) + 3 if tag and end >= 0 else len(content)
                self.add("system", text=content[at:end].strip(), **step)
                at = end
            typed.append(content[at:].strip())
        if any(typed):
            self.add("user", text="\n".join(filter(None, typed)), **step)

    def stop(self, reason: str) -> None:
        """Note an error or an interruption. It ended the run, unless the agent acts again."""
        self._stop = len(self.steps), reason

    def close(self) -> None:
        self.mark_text_before_calls()
        if self._stop and all(
            it["kind"] in ("user", "system") for it in self.steps[self._stop[0] :]
        ):
            self.fill(error=self._stop[1])
        self.fill(usage=total_usage(self.usages.values()))

    def join(self, sub_agents: list["AgentLog"]) -> TraceBuilder:
        """The whole session: this agent's steps, with those of its sub-agents among them."""
        self.close()
        if not self.fields.get("error") and all(it["kind"] == "system" for it in self.steps):
            if not (self.unread or any(agent.calls for agent in sub_agents)):
                raise InputError("there is nothing to judge: the session holds no conversation.")
            self.add("system", text="The session holds no message of its own.")
        self.fill(final_answer=self._last_reply())  # A sub-agent may work on after it.
        made: dict[str | None, int] = {}
        for agent in sub_agents:
            made[agent.caller] = made.get(agent.caller, 0) + len(_calls_of(agent))
        for agent in (self, *sub_agents):
            if any(made.get(call, -1) < least for call, least in agent.delegated.items()):
                self.mark_incomplete(_NO_SUB_AGENT)
        # The harness also runs agents of its own, to warm a cache or to suggest a prompt.
        self._insert([agent for agent in sub_agents if agent.caller or agent.calls or agent.unread])
        for agent in sub_agents:
            for reason in as_list(agent.fields.get("incomplete")):
                self.mark_incomplete(reason)
        return self

    def _insert(self, sub_agents: list["AgentLog"]) -> None:
        """A sub-agent's step goes after the call that started it, and after all earlier steps."""
        times = list(accumulate(map(_seconds, self.steps), max))
        placed = list(enumerate(self.steps))
        places = {step["call_id"]: at for at, step in placed if step.get("call_id")}
        for agent in sub_agents:
            agent.close()
            at = places.get(agent.caller, 0)
            for step in agent.steps:
                if seconds := _seconds(step):
                    at = max(at, bisect_right(times, seconds) - 1)
                kind = {"user": "system", "reply": "thought"}.get(step["kind"], step["kind"])
                step.update(kind=kind, visible=False, agent=agent.name, parent_id=agent.caller)
                placed.append((at, step))
                if step.get("call_id"):
                    places.setdefault(step["call_id"], at)
            self.unread += agent.unread
            self._orphan_results += agent._orphan_results
            usage = self.fields.setdefault("usage", {})
            for name, count in agent.fields.get("usage", {}).items():
                usage[name] = usage.get(name, 0) + count
        if len(placed) > MAX_STEPS:
            raise InputError(TOO_LONG)
        self.steps = [step for _, step in sorted(placed, key=lambda it: it[0])]

    def as_sub_agent(self) -> None:
        """A sub-agent that is read without its session has a task, and no user."""
        for step in self.steps:
            if step["kind"] == "user":
                step["kind"] = "system"


def _calls_of(agent: AgentLog) -> list[Json]:
    return [step for step in agent.steps if step["kind"] == "tool_call"]


def _seconds(step: Json) -> float:
    return float(step["started_at"].timestamp()) if step.get("started_at") else 0.0


def by_file(records: list[Json]) -> tuple[list[Json], list[list[Json]]]:
    """The records of the session's own file, and those of each sub-agent's."""
    files: dict[str, list[Json]] = {"": []}
    for record in records:
        files.setdefault(str(record.get(SUB_AGENT_FILE, "")), []).append(record)
    return files.pop(""), list(files.values())


def block_texts(content: Any, unread: list[UnreadCall] | None = None) -> list[str]:
    """The text of each block on its own, as one may be the harness's and the next the user's."""
    parts = (part for block in as_list(content) for part in read_content([block], unread))
    return [part.value for part in parts if part.kind == "text"]


def set_running(call: Json, output: Any) -> None:
    """A command that went on in the background has neither failed nor succeeded yet."""
    call.update(unfinished=False, result=output, ambiguous=True)


def is_typed(record: Json) -> bool:
    """Whether this may be a line of a session. Their tools add new types with most releases."""
    return isinstance(record.get("type"), str) and record.keys().isdisjoint(("messages", "steps"))
