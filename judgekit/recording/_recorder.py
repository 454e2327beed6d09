"""The recorder, for an agent that has no tracing of its own."""

import platform
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast
from uuid import uuid4

from pydantic import ValidationError

from judgekit.formats import load_traces
from judgekit.graders import prohibitions
from judgekit.recording._log import EventContent, EventLog
from judgekit.recording._tool import active_scope, enter_scope, leave_scope, to_json_data
from judgekit.redaction import Redactor
from judgekit.schema import Case, InputError, JudgekitError, Step, Trace, as_text, describe_invalid
from judgekit.store import SuiteLike, load_suite

_LIBRARIES = ("judgekit", "openai", "anthropic", "litellm", "langchain_core", "pydantic_ai")
_running_call: ContextVar[tuple["Recorder", int] | None] = ContextVar("call", default=None)


class BlockedCallError(JudgekitError):
    """The suite forbids this call, so the tool did not run. The attempt is recorded.

    >>> print(BlockedCallError("delete_account is forbidden."))
    delete_account is forbidden.
    """


class Recorder:
    """Writes one run of an agent to `path`: a folder, or a `.jsonl` file that runs may share.

    Inside its `with` block, every call of a `@tool` is recorded, and one that `suite` forbids is
    stopped. `agent` holds `name`, `version`, `model` and any settings, such as `temperature`.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder, Recorder(folder, agent={"seed": 7}) as run:
    ...     run.user("What is 2 + 2?")
    ...     run.reply("4")
    >>> run.trace.final_answer, run.trace.agent.settings["seed"]
    ('4', 7)
    """

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        id: str | int | None = None,
        task_id: str | int | None = None,
        trial: str | int | None = None,
        thread_id: str | int | None = None,
        suite: SuiteLike | None = None,
        agent: Mapping[str, Any] | None = None,
        instructions: str | None = None,
        tools: Iterable[Any] = (),
    ) -> None:
        unique = uuid4().hex[:12]
        parts = [part for part in (task_id, trial, unique) if part is not None]
        self.id = "-".join(map(str, parts)) if id is None else str(id)
        self.path = Path(path).expanduser().absolute()
        """The file that is written."""
        if self.path.suffix.lower() != ".jsonl":
            self.path /= re.sub(r"[^\w-]", "_", self.id)[-60:] + ".jsonl"
        ids = {"trace_id": self.id, "task_id": task_id, "trial_id": trial, "recording_id": unique}
        self._ids, self._thread_id = to_json_data(ids), to_json_data(thread_id)
        loaded = load_suite(suite)
        try:
            unknown = Case(task_id=self.id if task_id is None else self._ids["task_id"])
            start = {
                "instructions": instructions,
                "tools": [*tools],
                "agent": _describe_agent(agent or {}),
            }
            self._start = EventContent.model_validate(to_json_data(start))
        except ValidationError as error:
            raise InputError(f"Recorder: {describe_invalid(error)}") from None
        case = next((case for case in loaded.cases if case.task_id == unknown.task_id), unknown)
        self._rules = loaded.rules_for(case)
        self._redactor = Redactor(loaded.redact, self._rules.secret_patterns)
        self._opened: EventLog | None = None
        self._final_state: Any = None

    def __enter__(self) -> Self:
        if self._opened:
            raise JudgekitError("a Recorder records one run. Make a new one for the next.")
        self._opened = EventLog(self.path, self._ids, self._redactor)
        self._log.add("run_start", self._start, thread_id=self._thread_id)
        self._scope = enter_scope(recorder=self)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        leave_scope(self._scope)
        is_clean_exit = isinstance(error, SystemExit) and not error.code
        crash = None if error is None or is_clean_exit else to_json_data(_error_text(error))
        self._log.close(EventContent(error=crash, final_state=self._final_state))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.__exit__(_, error, __)

    @staticmethod
    def current() -> "Recorder | None":
        """The recorder that a tool called from here would write to."""
        return cast(Recorder | None, active_scope().recorder)

    @property
    def trace(self) -> Trace:
        """The run so far, from memory and not redacted: what rules should be run on."""
        traces = load_traces(self._log.raw_events())
        for trace in traces:
            return trace
        raise InputError(traces.notices[0].cause, self.path)

    def user(self, text: str) -> None:
        """A turn of the user."""
        self._say("user_message", text, None)

    def plan(self, text: str, *, agent: str | None = None) -> None:
        self._say("plan", text, agent)

    def thought(self, text: str, *, agent: str | None = None) -> None:
        self._say("thought", text, agent)

    def memory(self, text: str, *, agent: str | None = None) -> None:
        """Something that the agent noted for later."""
        self._say("memory", text, agent)

    def reply(self, text: str, *, agent: str | None = None) -> None:
        """What the agent told the user. A reply that no call follows is the final answer."""
        self._say("reply", text, agent)

    def error(self, error: BaseException | str) -> None:
        """A failure outside any tool that the run survived, such as a model call's."""
        said = _error_text(error) if isinstance(error, BaseException) else str(error)
        self._log.add("error", EventContent(error=to_json_data(said)))

    def usage(self, input_tokens: int, output_tokens: int) -> None:
        """The tokens of one model call."""
        tokens = to_json_data({"input": input_tokens, "output": output_tokens})
        self._log.add("model_output", EventContent(), token_usage=tokens)

    def state_change(self, changes: Mapping[str, Any]) -> None:
        """The values in the agent's environment that changed."""
        self._log.add("state_change", EventContent(result=_as_state(changes)))

    def checkpoint(self, name: str, passed: bool = True, **data: Any) -> None:
        """A milestone, from which a replay can start. `data` is what the agent needs to resume."""
        result = {**to_json_data(data), "passed": bool(passed)}
        self._log.add("checkpoint", EventContent(text=to_json_data(str(name)), result=result))

    def final_state(self, state: Mapping[str, Any]) -> None:
        """The environment as the run leaves it, for a case's `expected_state`."""
        self._final_state = _as_state(state)

    @property
    def _log(self) -> EventLog:
        if self._opened is None:
            raise JudgekitError("the Recorder has not started. Use it in a `with` block.")
        return self._opened

    def _say(self, event_type: str, text: Any, agent: str | None) -> None:
        if text is not None:  # a model's content is None when it only calls tools
            self._log.add(
                event_type,
                EventContent(text=as_text(to_json_data(text))),
                agent=to_json_data(agent),
            )

    @contextmanager
    def _record_call(self, tool: str, arguments: dict[str, Any]) -> Iterator[Callable[[Any], None]]:
        """Record a call before it runs. Yields the function that records its result."""
        outer = _running_call.get()
        parent = outer[1] if outer and outer[0] is self else None
        content = EventContent(tool=tool, arguments=arguments)
        step = self._log.add("tool_call", content, tool_name=tool, parent_id=parent)
        ids = {"tool_name": tool, "tool_call_id": f"c{step}"}
        call = Step(index=1, kind="tool_call", tool=tool, arguments=arguments)
        for *_, why in prohibitions(call, self._rules):
            blocked = BlockedCallError(f"{why} It was stopped before it ran.")
            self._log.add("tool_result", EventContent(), **ids, error=_error_text(blocked))
            raise blocked
        began, token = time.perf_counter(), _running_call.set((self, step))

        def end(result: Any = None, error: str | None = None) -> None:
            latency = round((time.perf_counter() - began) * 1000, 3)
            ending = EventContent(tool=tool, result=to_json_data(result), error=to_json_data(error))
            self._log.add("tool_result", ending, **ids, latency_ms=latency)

        try:
            yield end
        except BaseException as error:
            end(error=_error_text(error))
            raise
        finally:
            _running_call.reset(token)


def _as_state(state: Any) -> dict[str, Any]:
    if not isinstance(data := to_json_data(state), dict):
        raise InputError(f"a state is a mapping of names to values, not {type(state).__name__}.")
    return data


def _describe_agent(given: Mapping[str, Any]) -> dict[str, Any]:
    settings = dict(given)
    named = {key: settings.pop(key, None) for key in ("name", "version", "model")}
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    versions = {"python": platform.python_version()} | {k: v for k, v in loaded.items() if v}
    return named | {"settings": {"versions": versions} | settings}


def _error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
