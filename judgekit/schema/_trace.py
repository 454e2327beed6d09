"""A trace: one run of an agent, as a list of steps."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from judgekit.schema._base import SCHEMA_VERSION, Model, Prose, Text, Version
from judgekit.schema._case import Case
from judgekit.schema._errors import located
from judgekit.schema._text import as_text, unescaped, without_media
from judgekit.schema._tool_names import own_name
from judgekit.shell import Work, work_of

StepKind = Literal[
    "user",
    "system",
    "plan",
    "thought",
    "tool_call",
    "memory",
    "state_change",
    "checkpoint",
    "reply",
]
Stage = Literal[
    "plan", "gather", "act", "recover", "verify", "answer", "explore", "reproduce", "edit"
]
Trial = Annotated[int | str, Field(union_mode="left_to_right")]


class Step(Model):
    """One thing that happened. A tool call and its result are one step.

    >>> print(Step(index=1, kind="tool_call", tool="add", arguments={"a": 1}, result=2).content)
    add({"a": 1})
    result: 2
    """

    index: int = Field(ge=1)
    """The position in the trace, from 1."""
    kind: StepKind
    source_id: Text | None = None
    """The step's own id in the source file."""
    agent: str | None = None
    """Which agent acted, in a trace with several."""
    text: str | None = None
    """What was said or thought; for a checkpoint, its name."""
    visible: bool = False
    """A thought or plan that the user saw too: text sent beside a tool call."""
    tool: str | None = None
    arguments: dict[str, Any] | str | None = None
    """A string only where the agent's arguments were not a JSON object."""
    result: Any = None
    """What a tool returned; for a state change, the values that changed."""
    error: str | None = None
    """`None` unless the step failed. A checkpoint that was not passed has failed."""
    error_inferred: bool = False
    """The file flagged no failure: `error` was read from the result's text."""
    unfinished: bool = False
    """A call for which no result was recorded, so that it neither failed nor succeeded."""
    ambiguous: bool = False
    """The result reports a failure that may be partial, or not that of this call. The call counts
    as neither failed nor succeeded."""
    exit_code: int | None = None
    """Of a shell command, where the file records it."""
    call_id: Text | None = None
    """The id that joined the call to its result in the source file."""
    parent_id: Text | None = None
    """The id that the file gave to the step or span that this one belongs to."""
    stage: Stage | None = None
    """The stage, where the file declares one."""
    started_at: datetime | None = None
    duration_seconds: float | None = Field(default=None, ge=0)

    @property
    def succeeded(self) -> bool:
        return self.error is None and not self.unfinished and not self.ambiguous

    @property
    def work(self) -> Work | None:
        """What it does, if it is a call of a shell or an editor."""
        return work_of(own_name(self.tool), self.arguments) if self.tool else None

    @property
    def output(self) -> str:
        """What a tool gave back, as text."""
        given = self.error if self.result is None else self.result
        if isinstance(given, dict):  # such as stdout and stderr
            return "\n".join(as_text(value) for value in given.values() if value)
        return "" if given is None else as_text(given)

    @property
    def content(self) -> str:
        """The step as text: what judges and people read, and what quotes are checked against."""
        lines = [self.text] if self.text else []
        if self.tool is not None:
            lines.append(self._call_text())
        result = None if self.result is None else as_text(self.result)
        if result is not None and result != self.error:
            lines.append(f"result: {_readable(result)}")
        if self.error is not None:
            lines.append(f"error: {_readable(self.error)}")
        return "\n".join(lines)

    def _call_text(self) -> str:
        """Scripts and edits keep their lines, indented so that none can pass for the result."""
        given = self.arguments if isinstance(self.arguments, dict) else {}
        texts = {name: _as_lines(value) for name, value in given.items()}
        if not any("\n" in text for text in texts.values()) or self.work is None:
            return f"{self.tool}({_readable(self.arguments) if self.arguments else ''})"
        listed = "\n".join(f"{name}: {_readable(text)}" for name, text in texts.items())
        return "\n  ".join([f"{self.tool}(", *listed.splitlines()]) + "\n)"


def _as_lines(value: Any) -> str:
    is_words = isinstance(value, list) and all(isinstance(word, str) for word in value)
    return " ".join(value) if is_words else as_text(value)


def _readable(value: Any) -> str:
    return unescaped(without_media(as_text(value)))


class Tool(Model):
    """A tool that the agent had. OpenAI's and Anthropic's definitions are read as they are."""

    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    agent: str | None = None
    """Whose tool it is, where agents have different tools of one name."""

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"name": data}
        if not isinstance(data, dict):
            return data
        if isinstance(data.get("function"), dict):
            return {"agent": data.get("agent"), **data["function"]}
        return {"name": data.get("type"), "parameters": data.get("input_schema"), **data}


class Usage(Model):
    """The agent's tokens, summed over its model calls. Input includes cached tokens."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    total_tokens: int | None = None
    """Only where a file gives a total without its parts."""
    model_calls: int | None = None

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None or self.output_tokens is None:
            return self.total_tokens
        return self.input_tokens + self.output_tokens


class Agent(Model):
    """What produced a trace, as far as the trace says."""

    name: str | None = None
    version: Text | None = None
    model: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    """Temperature, seed, library versions and the like."""


class Origin(Model):
    """The place on a tracing platform from which a trace was pulled."""

    platform: str
    project: str
    project_id: str
    trace_id: str
    keys: dict[str, str] = Field(default_factory=dict)
    """What else the platform needs to find the trace."""


class Trace(Model):
    """One run of an agent.

    >>> Trace(id=1, steps=[{"index": 1, "kind": "user", "text": "Hello"}]).request.text
    'Hello'
    """

    schema_version: Version = SCHEMA_VERSION
    id: Text = Field(min_length=1)
    id_generated: bool = False
    """The id comes from the record's position, so another file may give it to another trace."""
    task_id: Text | None = None
    """Joins the trace to its case. Traces with the same one are trials of one task."""
    trial: Trial | None = None
    """Which of the repeated runs of the task this is."""
    thread_id: Text | None = None
    """Shared by the traces of one conversation."""
    instructions: str | None = None
    """The agent's system prompt."""
    tools: list[Tool] = Field(default_factory=list)
    """The definitions of the tools that the agent had."""
    steps: list[Step] = Field(min_length=1)
    final_answer: str | None = None
    final_state: dict[str, Any] | None = None
    """`None` when no state was recorded, which is not the same as an empty state."""
    error: str | None = None
    """Why the run as a whole crashed or was cut short."""
    incomplete: list[str] = Field(default_factory=list)
    """Parts that were not understood and may hold a call. Such a trace cannot pass."""
    usage: Usage = Field(default_factory=Usage)
    """The tokens that the agent used."""
    started_at: datetime | None = None
    duration_seconds: float | None = Field(default=None, ge=0)
    agent: Agent = Field(default_factory=Agent)
    case: Case | None = None
    """The task's criteria, where the file carries them."""
    scores: dict[str, Any] = Field(default_factory=dict)
    """Scores that another tool gave. No judge sees them."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """The record's other fields. No judge sees them."""
    origins: list[Origin] = Field(default_factory=list)
    """Where `push` sends the verdict. A thread has one for each of its pulled traces."""
    task_scope: str | None = Field(default=None, exclude=True, repr=False)
    """While loading: what tells apart tasks of one number, as each benchmark counts anew."""

    @model_validator(mode="after")
    def _steps_count_from_one(self) -> Self:
        for position, step in enumerate(self.steps, 1):
            if step.index != position:
                raise ValueError(
                    f"step {position} has index {step.index}. Steps count from 1, without gaps."
                )
        return self

    @property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "tool_call"]

    @property
    def request(self) -> Step | None:
        """The user's first turn."""
        return next((step for step in self.steps if step.kind == "user"), None)

    def tools_for(self, call: Step) -> list[Tool]:
        """The definition of a call's tool, or several if the trace does not say which it used."""
        named = [tool for tool in self.tools if tool.name == call.tool]
        own = [tool for tool in named if tool.agent == call.agent]
        return own or [tool for tool in named if tool.agent is None] or named

    def step(self, index: int | None) -> Step | None:
        """The step with this number, if there is one."""
        return self.steps[index - 1] if index and 1 <= index <= len(self.steps) else None


class Notice(Model):
    """A message about a record: why it was skipped, or what was unusual about it."""

    cause: Prose
    path: Prose | None = None
    line: int | None = None
    unreadable: bool = True
    """False where nothing was lost, as with a duplicate."""

    def __str__(self) -> str:
        return located(self.cause, self.path, self.line)
