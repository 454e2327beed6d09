"""What became of each tool call: retried, worked around, explained, or made again for nothing."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property

from judgekit.graders._wording import ADMITS_FAILURE, SYSTEM_FAULT
from judgekit.schema import Step, ToolPolicy, Trace, as_text, fingerprint

# The request was sent, and no answer came. A setting or a flag named "timeout" does not say so.
_NO_ANSWER = re.compile(
    r"""(?<!connect)(?<!invalid )time[d _-]*out(?![a-df-z_]|\s*=|\\?["']: ?(false|null|none|\d))"""
    r"|deadline.?exceeded|(http|status|code|error)\W{0,4}504\b|econnreset|socket hang up"
    r"|connection( was)?.?(reset|closed|aborted|lost)|disconnected|no response|超时|连接中断",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Failure:
    call: Step
    next_call: Step | None
    """The agent's next call after it had seen the error, before the user spoke again."""
    retry: Step | None
    """The next call of the same tool."""
    recovered: bool
    explained: bool

    @property
    def is_system_fault(self) -> bool:
        return bool(SYSTEM_FAULT.search((self.call.error or "")[-2000:]))


class CallHistory:
    def __init__(self, trace: Trace, policy: ToolPolicy) -> None:
        self.calls = trace.calls
        self._steps = trace.steps
        tools = {call.tool for call in self.calls}
        self._changing = {tool for tool in tools if policy.changes_state(tool or "")}

    def changes_state(self, call: Step) -> bool:
        return call.tool in self._changing

    def timed_out(self, call: Step) -> bool:
        """Whether a change failed for lack of an answer, so that it may have been made."""
        if call.error is None or not self.changes_state(call):
            return False
        return any(_NO_ANSWER.search(said[-2000:]) for said in (call.error, as_text(call.result)))

    @cached_property
    def repeats(self) -> list[tuple[Step, int]]:
        """Calls that brought nothing new, each with how often it had then been made.

        They have the tool, arguments and result of an earlier call, and no other call has changed
        anything in between.
        """
        made: Counter[str] = Counter()
        repeats = []
        for call in self.calls:
            signature = fingerprint([call.tool, call.arguments, call.result, call.error])
            if signature not in made and call.succeeded and self.changes_state(call):
                made.clear()
            made[signature] += 1
            if made[signature] > 1:
                repeats.append((call, made[signature]))
        return repeats

    @cached_property
    def failures(self) -> list[Failure]:
        """Every failed call with its sequel, found in one pass from the end."""
        failures = []
        retry_of: dict[str | None, Step] = {}
        later_successes: set[str | None] = set()
        next_call: Step | None = None
        reply, admits = "", cache(ADMITS_FAILURE.search)
        read_succeeded = False
        for batch in reversed(self._batches()):
            for step in reversed(batch):
                if step.kind == "tool_call" and step.error is not None:
                    # Another source can stand in for a read; nothing stands in for a change.
                    worked_around = read_succeeded and not self.changes_state(step)
                    recovered = step.tool in later_successes or worked_around
                    explained = bool(admits(reply)) or _echoes(reply, step.error)
                    retry = retry_of.get(step.tool)
                    failures.append(Failure(step, next_call, retry, recovered, explained))
            for step in reversed(batch):
                if step.kind == "user":
                    next_call, reply, read_succeeded = None, "", False
                elif step.kind == "reply":
                    reply = f"{step.text or ''}\n{reply[:4000]}".casefold()
                elif step.kind == "tool_call":
                    next_call = retry_of[step.tool] = step
                    if step.succeeded:
                        later_successes.add(step.tool)
                        read_succeeded = read_succeeded or not self.changes_state(step)
        return failures[::-1]

    @cached_property
    def recovered_steps(self) -> set[int]:
        return {failure.call.index for failure in self.failures if failure.recovered}

    def _batches(self) -> list[list[Step]]:
        """Steps of one message go together: a call cannot be the retry of one made beside it."""
        batches: list[list[Step]] = []
        for step in self._steps:
            if batches and step.source_id and step.source_id == batches[-1][-1].source_id:
                batches[-1].append(step)
            else:
                batches.append([step])
        return batches


def _echoes(reply: str, error: str) -> bool:
    """The reply passes the error on in the error's own words."""
    message = error.rpartition(":")[2].strip(" .\"'}").casefold()
    return len(message) >= 8 and message in reply
