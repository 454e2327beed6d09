"""The formats, and the shapes of record that belong to each."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from judgekit.formats._agents_sdk import is_agents_sdk, read_agents_sdk
from judgekit.formats._atif import is_atif, read_atif
from judgekit.formats._calls import is_call, read_call_record
from judgekit.formats._conversation import is_conversation, read_conversation, read_lone_message
from judgekit.formats._evalscope import is_evalscope, read_evalscope
from judgekit.formats._events import is_event, read_event
from judgekit.formats._inspect import is_inspect, read_inspect
from judgekit.formats._langfuse import is_langfuse, read_langfuse
from judgekit.formats._langsmith import is_langsmith, read_langsmith
from judgekit.formats._messages import is_message
from judgekit.formats._native import is_native, read_native
from judgekit.formats._otel import is_otel, read_otel
from judgekit.formats._steps import has_steps, is_step, read_step, read_steps
from judgekit.formats._values import Json
from judgekit.schema import InputError, suggestion


class Layout(NamedTuple):
    """`read` gives the record's traces or, where a trace spans records, its pieces or spans."""

    formats: tuple[str, ...]
    recognises: Callable[[Json], bool]
    read: Callable[[Json], Iterable[Any]]


_CHAT = ("openai_chat", "openai_responses", "agents_sdk", "anthropic", "langchain", "multi_agent")
_OTEL = ("otel", "otel_genai", "openinference", "openllmetry", "langfuse")

# The first that recognises a record reads it, so the most particular come first.
_LAYOUTS = (
    Layout(("atif",), is_atif, read_atif),
    Layout(("plain",), is_event, read_event),
    Layout(("judgekit",), is_native, read_native),
    Layout(_OTEL, is_otel, read_otel),
    Layout(("inspect",), is_inspect, read_inspect),
    Layout(("evalscope",), is_evalscope, read_evalscope),
    Layout(("langsmith",), is_langsmith, read_langsmith),
    Layout(("agents_sdk", "openai_responses"), is_agents_sdk, read_agents_sdk),
    Layout(("langfuse",), is_langfuse, read_langfuse),
    Layout(_CHAT, is_call, read_call_record),
    Layout(_CHAT, is_conversation, read_conversation),
    Layout(("plain",), has_steps, read_steps),
    Layout(("plain",), is_step, read_step),
    Layout(_CHAT, is_message, read_lone_message),
)

FORMATS = tuple(sorted({name for layout in _LAYOUTS for name in layout.formats}))


def layouts_of(format: str | None) -> list[Layout]:
    if format is None:
        return list(_LAYOUTS)
    name = format.strip().lower().replace("-", "_")
    if name not in FORMATS:
        raise InputError(f'unknown format "{format}". {suggestion(name, FORMATS)}')
    return [layout for layout in _LAYOUTS if name in layout.formats]
