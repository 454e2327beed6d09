"""Reads a span's attributes in each dialect that they have. Every tracer names them its own way."""

from judgekit.formats._fields import read_tools, read_usage
from judgekit.formats._unread import UnreadCall
from judgekit.formats._values import Json, as_dict, as_name, first, lowered, parsed
from judgekit.formats.spans._adk import mark_relayed_turns, read_adk
from judgekit.formats.spans._calls import read_model_call, read_tool_output
from judgekit.formats.spans._genai import read_genai
from judgekit.formats.spans._openinference import read_openinference
from judgekit.formats.spans._openllmetry import read_openllmetry
from judgekit.formats.spans._tree import COMMON_KINDS, Span, SpanKind, ids_in
from judgekit.formats.spans._vercel import read_vercel

_MLFLOW_KINDS: dict[str, SpanKind] = COMMON_KINDS | {"llm": "model", "chat_model": "model"}


def read_dialects(
    span: Span, attributes: Json, events: list[tuple[str, Json]], complete: bool = True
) -> None:
    """One trace may mix dialects. Each fills in what those before it left empty."""
    read_adk(span, attributes)
    if "ai.operationId" in attributes:
        read_vercel(span, attributes)
    if attributes.keys() & {"openinference.span.kind", "llm.output_messages.0.message.role"}:
        read_openinference(span, attributes, complete)
    read_openllmetry(span, attributes)
    read_genai(span, attributes, events)
    if "mlflow.spanType" in attributes:
        _read_mlflow(span, attributes)
    if attributes.get("gen_ai.tool.name") in ("(merged)", "(merged tools)"):
        span.kind = "summary"  # ADK adds it after parallel calls.
    mark_relayed_turns(span)
    thread = first(attributes, "gen_ai.conversation.id", "session.id", "langfuse.session.id")
    span.fields = ids_in({"thread_id": thread, **attributes}) | span.fields


def _read_mlflow(span: Span, attributes: Json) -> None:
    metadata = as_dict(parsed(attributes.get("metadata")))
    span.kind = _MLFLOW_KINDS.get(lowered(attributes["mlflow.spanType"]), span.kind)
    span.fields |= ids_in(metadata)
    span.fill(
        agent=as_name(metadata.get("lc_agent_name")),
        input=parsed(attributes.get("mlflow.spanInputs")),
        output=attributes.get("mlflow.spanOutputs"),
    )
    if span.kind == "model":
        read_model_call(span, span.input, span.output)
        span.fill(
            usage=read_usage(parsed(attributes.get("mlflow.chat.tokenUsage"))),
            tools=read_tools(attributes.get("mlflow.chat.tools")),
            model=as_name(attributes.get("mlflow.llm.model")),
        )
    elif span.kind == "tool" and (span.name or "").endswith((".__call__", ".run", "._run")):
        span.kind = "summary"  # It has the name of the tool's class.
        span.unread.append(UnreadCall("a tool's span without the tool's name"))
    elif span.kind == "tool":
        span.fill(call_id=as_name(attributes.get("tool_call_id")))
        read_tool_output(span, span.output)
