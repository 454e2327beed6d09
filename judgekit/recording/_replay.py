"""Serve a trace's tool results to a changed agent, so that no tool really runs."""

import ast
import builtins
import json
import re
from contextlib import suppress
from copy import deepcopy
from datetime import timedelta
from itertools import islice
from threading import Lock
from typing import Any, Self
from urllib.parse import unquote

from judgekit.formats import load_traces
from judgekit.recording._tool import Scope, enter_scope, leave_scope
from judgekit.redaction import Redactor
from judgekit.schema import (
    PLACEHOLDER,
    Call,
    InputError,
    JudgekitError,
    Step,
    Trace,
    as_text,
    shorten,
    suggestion,
)
from judgekit.store import SuiteLike, load_suite


class LeftRecordingError(JudgekitError):
    """The agent did not make the call that the recording holds.

    >>> LeftRecordingError("The agent stopped early.").call is None
    True
    """

    def __init__(self, message: str, call: Call | None = None, expected: Step | None = None):
        super().__init__(message)
        self.call = call
        """What the agent called, redacted. `None` if it stopped early."""
        self.expected = expected
        """The next recorded call. `None` if the recording had ended."""


class Replay:
    """Inside its `with` block, a `@tool` gives what it gave in `trace`, and does not run.

    `trace` is a trace, or anything from which `load_traces` reads exactly one. `start` is the name
    of a checkpoint, or the number of the first step to replay. If the agent leaves the recording,
    the block raises `LeftRecordingError`; with `strict=False`, that is only kept in `divergence`.
    Reads may swap places, as may calls that ran at once; with `any_order`, all may.

    >>> from judgekit.recording import tool
    >>> pay = tool(lambda amount: "really paid", name="pay")
    >>> call = {"tool": "pay", "arguments": {"amount": 5}, "result": "paid"}
    >>> with Replay(Trace(id="a", steps=[{"index": 1, "kind": "tool_call", **call}])):
    ...     pay(5)
    'paid'
    """

    def __init__(
        self,
        trace: Any,
        *,
        start: str | int = 1,
        suite: SuiteLike | None = None,
        strict: bool = True,
        any_order: bool = False,
    ) -> None:
        self.trace = _one_trace(trace)
        first = _first_step(self.trace, start)
        self.history = self.trace.steps[: first - 1]
        """The steps before `start`, from which to rebuild the agent's context."""
        self.remaining = [call for call in _own_calls(self.trace) if call.index >= first]
        """The recorded calls that the agent has not made yet."""
        self.divergence: LeftRecordingError | None = None
        """Where the agent first left the recording, if it did."""
        self._suite, self._strict, self._any_order = load_suite(suite), strict, any_order
        self._bindings: _Bindings = {}
        self._lock = Lock()
        self._scope: Scope | None = None

    @property
    def state(self) -> dict[str, Any]:
        """What the state changes and checkpoints before `start` add up to."""
        state: dict[str, Any] = {}
        for step in self.history:
            if step.kind in ("state_change", "checkpoint") and isinstance(step.result, dict):
                state |= step.result
        return deepcopy(state)

    def __enter__(self) -> Self:
        if self._scope:
            raise JudgekitError("a Replay serves one run. Make a new one for the next.")
        self._scope = enter_scope(replay=self)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        assert self._scope
        leave_scope(self._scope)
        if error is not None:
            return not self._strict and _is_divergence(error)
        if self.remaining and not self.divergence:
            self._diverge(None, self.remaining[0])
        if self.divergence and self._strict:
            raise self.divergence  # also where the agent caught it and went on
        return False

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> bool:
        return self.__exit__(_, error, __)

    def _replay_call(self, tool: str, arguments: dict[str, Any], defaults: dict[str, Any]) -> Any:
        with self._lock:
            if self.divergence:
                raise self.divergence
            step = self._take(tool, defaults | arguments, defaults)
            if step is None or step.unfinished:
                expected = step or next(iter(self.remaining), None)
                raise self._diverge(Call(tool=tool, arguments=arguments), expected, bool(step))
            if step.error is not None and not step.error_inferred:
                raise _rebuild_error(_with_live_values(step.error, self._bindings))
            return _with_live_values(step.result, self._bindings)

    def _take(self, tool: str, arguments: dict[str, Any], defaults: dict[str, Any]) -> Step | None:
        """The earliest call that fits, unless it has to wait for one that was not made."""
        for position, step in enumerate(self.remaining):
            if step.tool != tool:
                continue
            bindings = dict(self._bindings)
            if _matches(defaults | _named(step, arguments, defaults), arguments, bindings):
                if not all(self._may_swap(other, step) for other in self.remaining[:position]):
                    return None
                self._bindings = bindings
                return self.remaining.pop(position)
        return None

    def _may_swap(self, earlier: Step, later: Step) -> bool:
        writes = (self._suite.tools.changes_state(step.tool or "") for step in (earlier, later))
        return self._any_order or _ran_at_once(earlier, later) or not any(writes)

    def _diverge(
        self, call: Call | None, expected: Step | None, unanswered: bool = False
    ) -> LeftRecordingError:
        _, call, expected = Redactor(self._suite.redact).redact(self.trace, call, expected)
        did = f"called {_call_text(call)}" if call else "stopped"
        if expected is None:
            where = f"after its last call: it {did}"
        elif unanswered:
            where = f"at step {expected.index}: it {did}, for which no result was recorded"
        else:
            where = f"at step {expected.index}: it {did}, where {_call_text(expected)} was recorded"
        message = f"The agent left the recording {self.trace.id} {where}."
        self.divergence = LeftRecordingError(message, call, expected)
        return self.divergence


def _one_trace(source: Any) -> Trace:
    if isinstance(source, Trace):
        return source
    traces = load_traces(source)
    found = list(islice(traces, 2))
    if len(found) > 1:
        raise InputError("a replay takes one trace, and got several. Pick one of load_traces(…).")
    if not found:
        raise InputError(" ".join(["there is no trace to replay.", *map(str, traces.notices[:1])]))
    return found[0]


def _first_step(trace: Trace, start: str | int) -> int:
    if isinstance(start, int):
        if trace.step(start) is None:
            raise InputError(f"start is {start}, but the trace has steps 1 to {len(trace.steps)}.")
        return start
    checkpoints = {s.text: s.index for s in trace.steps[::-1] if s.kind == "checkpoint" and s.text}
    if start not in checkpoints:
        hint = suggestion(start, checkpoints) if checkpoints else "It has none: give a step number."
        raise InputError(f'trace {trace.id} has no checkpoint "{start}". {hint}')
    return checkpoints[start] + 1


def _own_calls(trace: Trace) -> list[Step]:
    """Without the calls that a tool made, since that tool will not run."""
    calls = {call.source_id for call in trace.calls} - {None}
    return [call for call in trace.calls if call.parent_id not in calls]


def _named(step: Step, live: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Some logs give a tool's only argument without its name."""
    if isinstance(step.arguments, str):
        return {next((name for name in live if name not in defaults), ""): step.arguments}
    return step.arguments or {}


def _ran_at_once(earlier: Step, later: Step) -> bool:
    if earlier.source_id is not None and earlier.source_id == later.source_id:
        return True  # one message made both
    if not (earlier.started_at and later.started_at and earlier.duration_seconds):
        return False
    return later.started_at < earlier.started_at + timedelta(seconds=earlier.duration_seconds)


def _is_divergence(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):  # as a task group raises
        return all(map(_is_divergence, error.exceptions))
    return isinstance(error, LeftRecordingError)


def _call_text(call: Call | Step) -> str:
    return f"{call.tool}({shorten(as_text(call.arguments), 200) if call.arguments else ''})"


def _rebuild_error(text: str) -> Exception:
    """The recorded error as an exception, so that the agent's `except` clauses work as they did.

    Nothing is imported. A class that is not loaded, or needs more arguments, gives `RuntimeError`.
    """
    name, _, message = text.partition(": ")
    loaded: list[type[Exception]] = [Exception]
    for kind in loaded:
        loaded += kind.__subclasses__()
    named = [kind for kind in loaded if kind.__name__ == name]
    for kind in sorted(named, key=lambda kind: kind is not getattr(builtins, name, None)):
        with suppress(Exception):
            return kind(ast.literal_eval(message) if kind is KeyError else message)
    return RuntimeError(text)


# Matching live arguments with recorded ones, in which secrets are placeholders

_Bindings = dict[str, str]
"""The live value for which each placeholder has been seen to stand."""


def _matches(recorded: Any, live: Any, bindings: _Bindings) -> bool:
    """A placeholder fits any value, but the same one throughout. Adds to `bindings`."""
    if isinstance(recorded, dict) and isinstance(live, dict):
        hidden = [key for key in recorded if key not in live]
        others = [key for key in live if key not in recorded]
        names = dict(zip(hidden, others, strict=False))
        return len(recorded) == len(live) and all(
            _matches(key, names.get(key, key), bindings)
            and _matches(value, live[names.get(key, key)], bindings)
            for key, value in recorded.items()
        )
    if isinstance(recorded, list) and isinstance(live, list):
        pairs = zip(recorded, live, strict=True)
        return len(recorded) == len(live) and all(_matches(a, b, bindings) for a, b in pairs)
    if recorded == live:
        return isinstance(recorded, bool) == isinstance(live, bool)
    if not isinstance(recorded, str) or not PLACEHOLDER.search(recorded):
        return False
    try:  # Redaction writes JSON text again, with its own spacing.
        return _matches(json.loads(recorded), json.loads(live), bindings)
    except (ValueError, TypeError):
        return isinstance(live, str | int | float) and _fills(recorded, as_text(live), bindings)


def _fills(recorded: str, live: str, bindings: _Bindings) -> bool:
    lead, *rests = PLACEHOLDER.split(recorded)
    if not live.startswith(lead) or not live.endswith(rests[-1]):
        return False
    at, last = len(lead), len(rests) - 1
    for position, placeholder in enumerate(PLACEHOLDER.findall(recorded)):
        rest = rests[position]
        end = len(live) - len(rest) if position == last else live.find(rest, at + 1)
        if end <= at:
            return False
        value, at = live[at:end], end + len(rest)
        # An agent may hand back a placeholder that it was served.
        if value != placeholder and (
            PLACEHOLDER.fullmatch(value)
            or _normalised(bindings.setdefault(placeholder, value)) != _normalised(value)
        ):
            return False
    return True


def _normalised(value: str) -> str:
    """One value may be written with other spacing, case or escapes."""
    return re.sub(r"\W", "", unquote(value)).lower()


def _with_live_values(value: Any, bindings: _Bindings) -> Any:
    """A copy, with the secrets that the agent itself has given back in their places."""
    if isinstance(value, dict):
        return {
            _with_live_values(key, bindings): _with_live_values(item, bindings)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_with_live_values(item, bindings) for item in value]
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(("{", '["')):
        bindings = {key: json.dumps(it, ensure_ascii=False)[1:-1] for key, it in bindings.items()}
    return PLACEHOLDER.sub(lambda found: bindings.get(found[0], found[0]), value)
