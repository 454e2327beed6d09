"""The table of formats.

To add a format, write a module with two functions of a JSON record, and add a line to `FORMATS`.
The first function recognises the record. The second yields a `TraceBuilder` for each trace in it
(see `logs/_atif.py`) or, if a trace spans several records, `Fragment`s (see `spans/_langsmith.py`).
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from judgekit.formats._values import Json
from judgekit.formats.chat import _adk, _conversation, _gemini, _messages, _sharegpt, _tau2
from judgekit.formats.coding import (
    _claude_code,
    _codex,
    _codex_items,
    _gemini_cli,
    _hermes,
    _mini_swe_agent,
    _openhands,
    _openhands_run,
    _openhands_sdk,
    _swe_agent,
)
from judgekit.formats.coding._session import is_typed
from judgekit.formats.logs import _atif, _evalscope, _inspect, _native, _plain
from judgekit.formats.spans import (
    _agents_sdk,
    _calls,
    _jaeger,
    _langfuse,
    _langsmith,
    _mlflow,
    _otel,
    _phoenix,
    _pulled,
)
from judgekit.schema import InputError, suggestion


class Format(NamedTuple):
    names: tuple[str, ...]
    """The values of `format=` that select it."""
    recognises: Callable[[Json], bool]
    read: Callable[[Json], Iterable[Any]]
    follows: Callable[[Json], bool] | None = None
    """Recognises a record that is known to be this format's only by coming after one that is."""


_CHAT = (
    *("openai_chat", "openai_responses", "agents_sdk", "anthropic", "langchain", "multi_agent"),
    *("gemini", "vercel"),
)
_OTEL = ("otel", "otel_genai", "openinference", "openllmetry", "langfuse", "phoenix")
_MINI = ("mini_swe_agent",)
_AGENTS_SDK = ("agents_sdk", "openai_responses")

# The first format that recognises a record reads it, so the most specific come first.
FORMATS = (
    Format(tuple(_pulled.READERS), _pulled.is_pulled, _pulled.read_pulled),
    Format(("swe_agent",), _swe_agent.is_swe_agent, _swe_agent.read_swe_agent),
    Format(_MINI, _mini_swe_agent.is_mini_swe_agent, _mini_swe_agent.read_mini_swe_agent),
    Format(_MINI, _mini_swe_agent.is_response, _mini_swe_agent.read_response),
    Format(("openhands",), _openhands_run.is_run, _openhands_run.read_run),
    Format(("openhands",), _openhands.is_single_event, _openhands.read_event),
    Format(("openhands",), _openhands_sdk.is_event, _openhands_sdk.read_event),
    Format(("claude_code",), _claude_code.is_claude_code, _claude_code.read_claude_code, is_typed),
    Format(("codex",), _codex.is_codex, _codex.read_codex, _codex.follows_codex),
    Format(("codex",), _codex_items.is_codex_output, _codex_items.read_codex_output, is_typed),
    Format(
        ("gemini_cli",),
        _gemini_cli.is_gemini_cli,
        _gemini_cli.read_gemini_cli,
        _gemini_cli.follows_gemini_cli,
    ),
    Format(("hermes",), _hermes.is_hermes, _hermes.read_hermes, _hermes.follows_hermes),
    Format(("mlflow",), _mlflow.is_mlflow, _mlflow.read_mlflow),
    Format(("jaeger",), _jaeger.is_jaeger, _jaeger.read_jaeger),
    Format(("phoenix", "openinference"), _phoenix.is_phoenix, _phoenix.read_phoenix),
    Format(("atif",), _atif.is_atif, _atif.read_atif),
    Format(("adk",), _adk.is_adk, _adk.read_adk),
    Format(("tau2",), _tau2.is_tau2, _tau2.read_tau2),
    Format(("plain",), _plain.is_event, _plain.read_event),
    Format(("judgekit",), _native.is_native, _native.read_native),
    Format(_OTEL, _otel.is_otel, _otel.read_otel),
    Format(("inspect",), _inspect.is_inspect, _inspect.read_inspect),
    Format(("evalscope",), _evalscope.is_evalscope, _evalscope.read_evalscope),
    Format(("langsmith",), _langsmith.is_langsmith, _langsmith.read_langsmith),
    Format(_AGENTS_SDK, _agents_sdk.is_agents_sdk, _agents_sdk.read_agents_sdk),
    Format(("langfuse",), _langfuse.is_langfuse, _langfuse.read_langfuse),
    Format(("gemini",), _gemini.is_gemini, _gemini.read_gemini),
    Format(("sharegpt", "llama_factory"), _sharegpt.is_sharegpt, _sharegpt.read_sharegpt),
    Format(_CHAT, _calls.is_call_record, _calls.read_call_record),
    Format(_CHAT, _conversation.is_conversation, _conversation.read_conversation),
    Format(("plain",), _plain.has_steps, _plain.read_steps),
    Format(("plain",), _plain.is_step, _plain.read_step),
    Format((*_CHAT, *_MINI), _messages.is_message, _conversation.read_single_message),
)


def formats_named(format: str | None) -> list[Format]:
    if format is None:
        return list(FORMATS)
    name = format.strip().lower().replace("-", "_")
    if named := [entry for entry in FORMATS if name in entry.names]:
        return named
    known = sorted({name for entry in FORMATS for name in entry.names})
    raise InputError(f'unknown format "{format}". {suggestion(name, known)}')
