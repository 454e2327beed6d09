"""Finds the calls of smolagents, which sends them and their results to its model as text.

Each model call is sent the agent's whole memory. What that gained since the agent's last call is
the result of its last action. An action that has no tool span gets one here: a `CodeAgent`'s code,
a call of a managed agent, or any call where only the model's client was traced.
"""

import ast
import re
import warnings
from dataclasses import dataclass, field
from itertools import count

from judgekit.formats._builder import read_arguments
from judgekit.formats._unread import UnreadCall
from judgekit.formats._values import first, parsed, text
from judgekit.formats.chat._content import Part, text_of
from judgekit.formats.chat._messages import Message
from judgekit.formats.spans._tree import Span, ancestries, distinct_calls, in_order

_TASK = "New task:\n"
_ANSWER, _INTERPRETER = "final_answer", "python_interpreter"
_PLANNING = "You are a world expert at analyzing a situation"
_OUT_OF_STEPS = "An agent tried to answer a user query but it got stuck"
_PROMPTS = re.compile(
    r"^(\[image\]|Now proceed and carry out this plan\.)$\n?"
    r"|^Based on the above, please provide an answer to the following user task:(?s:.*)",
    re.MULTILINE,
)
_OUTCOME = re.compile(
    r"(?:Observation:\n(?P<result>.*?))??\n?"
    r"(?:(?:Call id: \S+\n)?Error:\n(?P<error>.*)\nNow let's retry: [^\n]*)?",
    re.DOTALL,
)
_MANAGED = re.compile(r"You're a helpful agent named '(\w+)'\.(?:.*?\nTask:\n(.*)\n---\n)?", re.S)
_CODE = re.compile(r"<code>(.*?)(?:</code>|\Z)", re.DOTALL)
_MARKDOWN = re.compile(r"(?:Code:\n)?```(?:py|python)?\s*\n(.*?)(?:\n```(?:<end_code>)?|\Z)", re.S)
_DECLARED = re.compile(r"^\s*(?:def (\w+)\(|- (\w+): .*\n\s+Takes inputs)", re.MULTILINE)


@dataclass(eq=False)
class _Run:
    """One agent's work on a task, and on any that follow it with the same memory."""

    history: list[Message]
    """Its instructions, tasks and answers."""
    task: str
    step: Span
    """Its last model call."""
    caller: Span | None = None
    """The call of this agent, if it is a managed one."""
    memory: str = ""
    """The tasks and results that its model was last sent."""
    around: Span | None = None
    """The span above its last model call."""
    actions: list[Span] = field(default_factory=list)
    answer: str | None = None
    is_done: bool = False


def with_smolagents_calls(spans: list[Span]) -> list[Span]:
    """The spans, with a tool span for each action. Other agents' spans stay as they are."""
    if not any(span.kind == "model" and _is_action(span) for span in spans):
        return spans
    reader = _Reader(spans)
    calls = distinct_calls(spans, ancestries(spans))
    for span in {span for span in spans if span.kind == "model"} - set(calls):
        span.kind, span.history, span.replies = "summary", [], []
    for span in calls:
        (reader.add_model if span.kind == "model" else reader.add_tool)(span)
    reader.finish()
    return in_order([*spans, *reader.added])


def _is_action(span: Span) -> bool:
    if [message.role for message in span.history[:2]] != ["system", "user"]:
        return False
    system, task = (text_of(message.parts) or "" for message in span.history[:2])
    is_agent = _ANSWER in system and not system.startswith(_PLANNING)
    return task.startswith(_TASK) and (is_agent or system.startswith(_OUT_OF_STEPS))


class _Reader:
    def __init__(self, spans: list[Span]) -> None:
        self.added: dict[Span, None] = {}
        self._by_id = {span.id: span for span in spans if span.id}
        self._traces_tools = False
        """Tools leave no spans where only the client is traced, or where code runs remotely."""
        self._runs: list[_Run] = []
        self._conversation: list[Message] = []
        """The history of all runs that no agent called."""
        self._plans: list[Span] = []
        self._numbers = count(1)
        self._untraced: dict[Span, set[str]] = {}
        """The tools that each piece of code calls, less the managed agents that were seen."""

    def add_model(self, span: Span) -> None:
        if not _is_action(span):
            self._plans += [span] if _text(span, "system", "user").startswith(_PLANNING) else []
            return
        system = _text(span, "system")
        run = self._run_of(span)
        run.step, run.around = span, self._by_id.get(span.parent_id or "")
        if run.around and run.around.kind == "summary":
            run.around = self._by_id.get(run.around.parent_id or "")
        plans = [it for it in self._plans if run.task in _text(it, "system", "user")]
        self._plans = [it for it in self._plans if it not in plans]
        for call in (*plans, span):
            said = [part for reply in call.replies for part in reply.parts]
            if call is span and system.startswith(_OUT_OF_STEPS):
                run.answer, run.is_done, said = text_of(said), True, []
            elif call is span:
                said = self._actions(run, said, system)
            thoughts = [Part("thought", it.value) if it.kind == "text" else it for it in said]
            call.unread += [found for reply in call.replies for found in reply.unread]
            call.history, call.is_answered = list(run.history), bool(call.replies)
            call.replies = [Message("assistant", thoughts)] if call.replies else []
            if run.caller:
                call.parent_id, call.agent = run.caller.id, run.caller.name

    def add_tool(self, span: Span) -> None:
        """A tool's own span is that of a call that the model made, or else ran within code."""
        runs = [run for run in self._runs if run.around and run.around.id == span.parent_id]
        working = [run for run in runs or self._runs if not run.is_done]
        if not (working or runs):
            return
        run = (working or runs)[-1]
        self._traces_tools = True
        if span.name == _ANSWER and not span.error:
            run.answer, run.is_done = text(span.output), True
            span.kind = "summary"
        elif made := self._requested(run, span.name, read_arguments(span.input)):
            del self.added[made]
            run.actions[run.actions.index(made)] = span
            span.parent_id, span.call_id = made.parent_id, made.call_id
        elif run.actions:
            span.parent_id = run.actions[-1].id

    def finish(self) -> None:
        for run in self._runs:
            self._end_step(run, "")
        if main := [run for run in self._runs if not run.caller]:
            main[-1].step.fields["final_answer"] = main[-1].answer
        for code in (
            code for code, tools in self._untraced.items() if tools and not self._traces_tools
        ):
            code.unread.append(UnreadCall("code whose tools have no spans"))

    def _run_of(self, span: Span) -> _Run:
        memory = _PROMPTS.sub("", _text(span, "user", "tool", "tool-response")).strip()
        known = [run for run in self._runs if memory.startswith(run.memory)]
        known = [run for run in known if not (run.is_done and memory == run.memory)]
        if run := max(known, key=lambda run: len(run.memory), default=None):
            outcome, task = memory.removeprefix(run.memory), ""
            if run.is_done:
                outcome, _, task = outcome.partition(f"\n{_TASK}")
            self._end_step(run, outcome.strip())
            run.task = task or run.task
            run.history += [_said("user", task)] if task else []
        else:
            run = self._start(span, memory)
        run.memory, run.answer, run.is_done = memory, None, False
        return run

    def _start(self, span: Span, memory: str) -> _Run:
        # Tasks before the last one are those of earlier traces.
        latest = f"\n{memory}".rpartition(f"\n{_TASK}")[2]
        task, *steps = re.split(r"\n(?:Observation|Call id: \S+\nError):\n", latest)
        span.unread += [UnreadCall("a step whose span is missing")] if steps else []
        caller = self._caller(task)
        if not caller and _MANAGED.match(task):
            span.unread.append(UnreadCall("the missing span of this agent's manager"))
        history = [] if caller else self._conversation
        for run in self._runs:
            if run.is_done and run.history is history:
                self._end_step(run, "")
        history += [] if span.history[0] in history else span.history[:1]
        history.append(_said("user", task))
        self._runs.append(_Run(history, task, span, caller))
        return self._runs[-1]

    def _caller(self, task: str) -> Span | None:
        if not (managed := _MANAGED.match(task)):
            return None
        name, arguments = managed[1], {"task": managed[2] or task}
        for run in reversed(self._runs):
            if made := self._requested(run, name, arguments):
                return made
            for code in run.actions:
                if code.name == _INTERPRETER and name in _called(first(parsed(code.input), "code")):
                    self._untraced.get(code, set()).discard(name)
                    return self._add_call(code.id, run, Part("call", arguments, name))
        return None

    def _requested(self, run: _Run, tool: str | None, arguments: object) -> Span | None:
        made = [it for it in run.actions if it in self.added and it.name == tool]
        return min(made, key=lambda it: read_arguments(it.input) != arguments, default=None)

    def _add_call(self, parent_id: str | None, run: _Run, call: Part) -> Span:
        after = run.step.end or run.step.start
        span = Span("tool", run.step.trace_id, parent_id=parent_id, name=call.tool, start=after)
        span.id = f"{run.step.id}.{next(self._numbers)}"
        span.input, span.call_id = call.value, call.call_id
        self.added[span] = None
        return span

    def _actions(self, run: _Run, said: list[Part], system: str) -> list[Part]:
        """Add the calls in a model's answer, and return its parts."""
        if not run.step.tools and not any(part.kind == "call" for part in said):
            thought, code = _code_in(text_of(said) or "", system)
            if code:
                said = [part for part in said if part.kind != "text"]
                said += [Part("thought", thought)] if thought else []
                called = _called(code)
                if called.keys() == {_ANSWER} and called[_ANSWER]:
                    said.append(Part("call", {"answer": called[_ANSWER]}, _ANSWER))
                else:
                    said.append(Part("call", {"code": code}, _INTERPRETER))
        parent_id = run.caller.id if run.caller else run.step.parent_id
        for call in [part for part in said if part.kind == "call"]:
            if call.tool == _ANSWER:
                run.answer = text(first(parsed(call.value), "answer")) or text(call.value)
                run.is_done = True
                said.remove(call)
                continue
            run.actions.append(span := self._add_call(parent_id, run, call))
            if call.tool == _INTERPRETER:
                called = _called(first(parsed(call.value), "code"))
                declared = {one or other for one, other in _DECLARED.findall(system)}
                self._untraced[span] = (called.keys() & declared) - {_ANSWER}
                run.answer, run.is_done = called.get(_ANSWER), _ANSWER in called
        return said

    def _end_step(self, run: _Run, outcome: str) -> None:
        actions, run.actions = run.actions, []
        found = _OUTCOME.fullmatch(outcome)
        result, error = found.group("result", "error") if found else (None, None)
        if not outcome and actions and run.around and (run.around.name or "").startswith("Step "):
            result, error = run.around.output, run.around.error
        if not found or (result and not (actions or run.is_done or self._traces_tools)):
            run.step.unread.append(UnreadCall("a step of smolagents"))
        if len(actions) == 1 and actions[0] in self.added:
            actions[0].output, actions[0].error = result or actions[0].output, error
        elif outcome and (any(it in self.added for it in actions) or (error and not actions)):
            # One text for several calls does not show which of them failed.
            run.history.append(_said("system", outcome))
        if error:
            run.answer = None
        elif run.answer and run.caller:
            run.caller.fill(output=run.answer)
        elif run.answer and run.history[-1].role != "assistant":
            run.history.append(_said("assistant", run.answer))


def _text(span: Span, *roles: str) -> str:
    return "\n".join(text_of(it.parts) or "" for it in span.history if it.role in roles)


def _said(role: str, content: str) -> Message:
    return Message(role, [Part("text", content)])


def _code_in(reply: str, system: str) -> tuple[str | None, str | None]:
    """A `CodeAgent`'s thought and its code."""
    if "python" not in system.lower():
        return None, None
    if code := text(first(parsed(reply), "code")):
        return text(first(parsed(reply), "thought")), code
    pattern = _CODE if "<code>" in reply else _MARKDOWN
    code = "\n\n".join(block.strip() for block in pattern.findall(reply))
    is_bare = "(" in reply and _called(reply)
    return (pattern.sub("", reply).strip(), code) if code or not is_bare else (None, reply)


def _called(code: object) -> dict[str, str | None]:
    """The names that this code uses, each with its argument if it is called with one constant."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of a bad escape in the model's text.
            nodes = list(ast.walk(ast.parse(text(code) or "")))
    except (SyntaxError, ValueError, MemoryError):
        return {}
    used = [it.id for it in nodes if isinstance(it, ast.Name)]
    used += [it.name for it in nodes if isinstance(it, ast.alias)]
    names: dict[str, str | None] = dict.fromkeys(used)
    for call in (it for it in nodes if isinstance(it, ast.Call)):
        match call.func, [*call.args, *(it.value for it in call.keywords)]:
            case ast.Name(name), [ast.Constant(value)]:
                names[name] = str(value)
    return names
