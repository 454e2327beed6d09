"""OpenTelemetry spans, as OTLP/JSON or as the console exporter prints them.

The envelope is read first. Then come the three dialects of attributes: OpenTelemetry's GenAI
conventions, OpenInference (Arize Phoenix) and OpenLLMetry (Traceloop).
"""

import base64
import re
from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import Fragment
from judgekit.formats._failures import error_text
from judgekit.formats._fields import read_settings, read_tools, read_usage
from judgekit.formats._unread import ARGUMENTS, UnreadCall, calls_in_fields, named, names_calls
from judgekit.formats._values import (
    Json,
    as_dict,
    as_dicts,
    as_list,
    as_name,
    as_time,
    dig,
    first,
    lowered,
    nested,
    non_empty,
    number,
    numbered,
    parsed,
    text,
    words,
)
from judgekit.formats.chat._content import content_text
from judgekit.formats.chat._messages import Message, read_message
from judgekit.formats.spans._calls import read_model_call, read_tool_output
from judgekit.formats.spans._langfuse import read_langfuse_span
from judgekit.formats.spans._steps import span_fragment
from judgekit.formats.spans._tree import COMMON_KINDS, Span, SpanKind, ids_in

_SPANS = ("resourceSpans", "resource_spans", "batches")
_LOGS = ("resourceLogs", "resource_logs")
_METRICS = ("resourceMetrics", "resource_metrics")
_TOOL_ATTRIBUTE = re.compile(r"\btool (?:call )?(name|id|args|arguments|input|parameters)$")
_HEX = re.compile("[0-9a-f]+")
_BASE64_ID = re.compile("[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


def is_otel(record: Json) -> bool:
    if record.keys() & {*_SPANS, *_LOGS, *_METRICS}:
        return True
    identified = dig(record, "context", "span_id") or first(record, "spanId", "span_id")
    return bool(identified) and "attributes" in record


def read_otel(record: Json) -> Iterator[Fragment]:
    return map(span_fragment, _spans(record))


def _spans(record: Json) -> Iterator[Span]:
    if "attributes" in record:
        yield _log(record) if "body" in record else _span(record, record.get("resource"))
    for resource in as_dicts(first(record, *_SPANS)):
        scopes = first(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans")
        for scope in as_dicts(scopes):
            for raw in as_dicts(scope.get("spans")):
                yield _span(raw, resource.get("resource"))
    for resource in as_dicts(first(record, *_LOGS)):
        for scope in as_dicts(first(resource, "scopeLogs", "scope_logs")):
            yield from map(_log, as_dicts(first(scope, "logRecords", "log_records")))


def _span(raw: Json, resource: Any) -> Span:
    ids = as_dict(raw.get("context")) or raw
    events = [
        (lowered(event.get("name")), _attributes(event.get("attributes")))
        for event in as_dicts(raw.get("events"))
    ]
    attributes = _attributes(raw.get("attributes"))
    if lowered(raw.get("span_kind")) in ("llm", "tool", "retriever", "agent"):  # Phoenix's exports.
        attributes = {"openinference.span.kind": raw["span_kind"], **attributes}
    span = Span(
        "other",
        trace_id=_id(first(ids, "traceId", "trace_id")),
        id=_id(first(ids, "spanId", "span_id")),
        parent_id=_id(first(raw, "parentSpanId", "parent_span_id", "parent_id")),
        name=as_name(raw.get("name")),
        start=as_time(first(raw, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        end=as_time(first(raw, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
        error=_error(as_dict(raw.get("status")) or raw, attributes, events),
    )
    dropped = first(raw, "droppedAttributesCount", "dropped_attributes_count")
    _read_dialects(span, attributes, events, complete=not number(dropped))
    span.unread += [found for event in events for found in _in_event(*event)]
    span.unread += _in_attributes(span, attributes)
    if version := as_name(_attributes(dig(resource, "attributes")).get("service.version")):
        span.fields |= non_empty(agent={"version": version})
    return span


def _read_dialects(
    span: Span, attributes: Json, events: list[tuple[str, Json]], complete: bool
) -> None:
    """One trace may mix dialects. Each fills in what those before it left empty."""
    if "langfuse.observation.type" in attributes:
        read_langfuse_span(span, attributes)
    if attributes.keys() & {"openinference.span.kind", "llm.output_messages.0.message.role"}:
        _read_openinference(span, attributes, complete)
    _read_openllmetry(span, attributes)
    _read_genai(span, attributes, events)
    thread = first(attributes, "gen_ai.conversation.id", "session.id", "langfuse.session.id")
    span.fields = ids_in({"thread_id": thread, **attributes}) | span.fields


def _log(raw: Json) -> Span:
    """Earlier GenAI conventions put messages in log records, which name their span."""
    attributes = _attributes(raw.get("attributes"))
    name = lowered(first(raw, "eventName", "event_name") or attributes.get("event.name"))
    note = Span(
        "note", _id(first(raw, "traceId", "trace_id")), _id(first(raw, "spanId", "span_id"))
    )
    body = as_dict(raw.get("body"))
    event = name, attributes | as_dict(_value(body) or body)
    _read_events(note, [event])
    note.unread = _in_event(*event)
    return note


def _in_event(name: str, attributes: Json) -> list[UnreadCall]:
    if name == "exception" or (name.startswith("gen_ai.") and not name.endswith("call")):
        return []
    return _tool_in(attributes, named("event", name)) or calls_in_fields(attributes)


def _in_attributes(span: Span, attributes: Json) -> list[UnreadCall]:
    """A dialect that no reader knows may still name a tool, or say that its span is a tool's."""
    if span.kind == "tool" or (span.kind == "model" and (span.replies or span.error)):
        return []
    if found := _tool_in(attributes, "a span in an unknown dialect"):
        return found
    kinds = (value for key, value in attributes.items() if key.lower().endswith(("kind", "type")))
    if not (span.name or "").startswith("handoff to ") and any(
        lowered(kind).strip('"') in ("tool", "function") or names_calls(kind) for kind in kinds
    ):
        return [UnreadCall("a span in an unknown dialect")]
    return calls_in_fields({key: it for key, it in attributes.items() if names_calls(key)})


def _tool_in(attributes: Json, what: str) -> list[UnreadCall]:
    found = {
        match[1]: value
        for key, value in attributes.items()
        if (match := _TOOL_ATTRIBUTE.search(" ".join(words(key))))
    }
    if not found.keys() - {"id"}:
        return []
    # A name alone cannot show that this call was already read elsewhere.
    arguments = first(found, *ARGUMENTS) or first(attributes, *ARGUMENTS)
    tool = as_name(found.get("name")) if arguments or "id" in found else None
    return [UnreadCall(what, tool, arguments, as_name(found.get("id")))]


def _error(status: Json, attributes: Json, events: list[tuple[str, Json]]) -> str | None:
    code = as_name(first(status, "code", "status_code")) or ""
    if code != "2" and not code.upper().endswith("ERROR"):
        return as_name(attributes.get("error.type"))
    raised = next((event for name, event in reversed(events) if name == "exception"), {})
    message = first(status, "message", "description", "status_message")
    message = message or first(raised, "exception.message", "exception.type")
    return error_text(message) or as_name(attributes.get("error.type")) or "failed"


def _id(value: Any) -> str | None:
    """An id in lower-case hex, whether it was written so, with `0x`, or in base64."""
    written = as_name(value) or ""
    if _BASE64_ID.fullmatch(written):
        written = base64.b64decode(written).hex()
    digits = written.lower().removeprefix("0x")
    return (digits if digits.strip("0") else None) if _HEX.fullmatch(digits) else written or None


def _attributes(value: Any) -> Json:
    if isinstance(value, dict):
        return value
    return {str(pair.get("key")): _value(pair.get("value")) for pair in as_dicts(value)}


def _value(wrapped: Any) -> Any:
    if not isinstance(wrapped, dict):
        return wrapped
    for key, value in wrapped.items():
        kind = key.lower().replace("_", "").removesuffix("value")
        if kind == "array":
            return [_value(item) for item in as_dicts(dig(value, "values"))]
        if kind == "kvlist":
            return _attributes(dig(value, "values"))
        if kind == "int" and isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value):
            return int(value)
        if kind in ("string", "int", "double", "bool", "bytes"):
            return "[binary data]" if kind == "bytes" else value
    return None


_GENAI_HINT = (
    "OpenTelemetry leaves them out by default: set "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only (with pydantic-ai, "
    "include_content=True), and record again."
)
_GENAI_KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content"), "model"),
    "execute_tool": "tool",
    "retrieval": "retrieval",
    "invoke_agent": "agent",
}


def _read_genai(span: Span, attributes: Json, events: list[tuple[str, Json]]) -> None:
    if span.kind == "other" and not span.hint:
        span.kind = _genai_kind(attributes)
    span.fill(hint=_GENAI_HINT, agent=as_name(attributes.get("gen_ai.agent.name")))
    if span.kind in ("tool", "retrieval"):
        _read_genai_tool(span, attributes)
        return
    usage = nested(attributes, "gen_ai.usage")
    cached = dig(usage, "cache_read", "input_tokens") or dig(usage, "details", "cache_read_tokens")
    counts = {
        "prompt_tokens": first(usage, "input_tokens", "prompt_tokens"),
        "completion_tokens": first(usage, "output_tokens", "completion_tokens"),
        "cached_tokens": cached or first(usage, "cache_read_input_tokens", "cached_tokens"),
        "total_tokens": attributes.get("llm.usage.total_tokens") or usage.get("total_tokens"),
    }
    span.fill(
        history=_genai_messages(attributes.get("gen_ai.input.messages"), "user"),
        replies=_first_choice(
            _genai_messages(attributes.get("gen_ai.output.messages"), "assistant")
        ),
        instructions=content_text(parsed(attributes.get("gen_ai.system_instructions"))),
        usage=read_usage(counts),
        tools=read_tools(attributes.get("gen_ai.tool.definitions")),
        model=as_name(first(attributes, "gen_ai.response.model", "gen_ai.request.model")),
        settings=read_settings(nested(attributes, "gen_ai.request")),
        response_id=as_name(attributes.get("gen_ai.response.id")),
        output=attributes.get("final_result"),
    )
    # pydantic-ai's first format holds the events in an attribute.
    logged = as_dicts(parsed(attributes.get("events")))
    _read_events(span, events + [(lowered(event.get("event.name")), event) for event in logged])


def _genai_kind(attributes: Json) -> SpanKind:
    if operation := lowered(attributes.get("gen_ai.operation.name")):
        return _GENAI_KINDS.get(operation, "other")
    if "gen_ai.tool.name" in attributes:
        return "tool"
    is_model = first(attributes, "gen_ai.request.model", "gen_ai.input.messages")
    return "model" if is_model and "agent_name" not in attributes else "other"


def _read_genai_tool(span: Span, attributes: Json) -> None:
    named = as_name(attributes.get("gen_ai.tool.name"))
    span.name = named or (span.name or "").removeprefix("execute_tool ") or None
    input_keys = ("gen_ai.tool.call.arguments", "tool_arguments", "gen_ai.retrieval.query.text")
    span.fill(
        call_id=as_name(attributes.get("gen_ai.tool.call.id")), input=first(attributes, *input_keys)
    )
    if span.output is None:
        output_keys = ("gen_ai.tool.call.result", "tool_response", "gen_ai.retrieval.documents")
        read_tool_output(span, first(attributes, *output_keys))


def _genai_messages(value: Any, default_role: str) -> list[Message]:
    values = parsed(value)
    if isinstance(values, str) and values.lstrip().startswith("[{"):
        return []  # Cut at the limit on an attribute's length.
    return [read_message(_unwrapped(parsed(item)), default_role) for item in as_list(values)]


def _unwrapped(message: Any) -> Any:
    """OpenLLMetry writes a provider's blocks as JSON text: reasoning, and calls once more."""
    if dig(message, "role") != "assistant" or not isinstance(message.get("parts"), list):
        return message
    has_calls = any(dig(part, "type") == "tool_call" for part in message["parts"])
    parts = []
    for part in message["parts"]:
        inner = parsed(dig(part, "content"))
        kind = dig(inner, "type")
        if dig(part, "type") == "reasoning" and any(dig(it, "text") for it in as_list(inner)):
            parts.append({**part, "content": inner})
        elif kind in ("reasoning", "thinking") and inner.keys() & {"summary", "signature"}:
            parts.append(inner)
        elif not (has_calls and kind in ("function_call", "tool_use")):
            parts.append(part)
    return {**message, "parts": parts}


def _first_choice(replies: list[Message]) -> list[Message]:
    """Output messages are alternatives, unless a tracer wrote one turn as several."""
    alternatives = all([part.kind for part in reply.parts] == ["text"] for reply in replies)
    return replies[:1] if alternatives else replies


def _read_events(span: Span, events: list[tuple[str, Json]]) -> None:
    """Messages that were recorded as events, one each, or all in one."""
    history, replies = [], []
    for name, event in events:
        event = parsed(event.get("gen_ai.event.content")) or event
        if not isinstance(event, dict):
            continue
        history += _genai_messages(first(event, "gen_ai.input.messages", "gen_ai.prompt"), "user")
        replies += _genai_messages(
            first(event, "gen_ai.output.messages", "gen_ai.completion"), "assistant"
        )
        if name == "gen_ai.choice" and not event.get("index"):
            replies.append(read_message(parsed(event.get("message")), "assistant"))
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            message = {**event, "tool_call_id": text(event.get("id"))}
            history.append(read_message(message, name.split(".")[1]))
    span.fill(history=history, replies=replies)


_OPENINFERENCE_HINT = (
    "Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS, and record again."
)
_HIDDEN = "__REDACTED__"
_OPENINFERENCE_KINDS: dict[str, SpanKind] = COMMON_KINDS | {"llm": "model"}


def _read_openinference(span: Span, given: Json, complete: bool) -> None:
    attributes = {name: value for name, value in given.items() if value != _HIDDEN}
    span.kind = _OPENINFERENCE_KINDS.get(
        lowered(attributes.get("openinference.span.kind", "llm")), "other"
    )
    if (span.name or "").startswith("handoff to ") and "tool.name" not in attributes:
        span.kind = "other"  # The model's span holds the call that made the hand-off.
    metadata = as_dict(parsed(attributes.get("metadata")))
    span.fields |= ids_in(metadata)
    span.fill(
        hint=_OPENINFERENCE_HINT,
        agent=as_name(attributes.get("agent.name") or metadata.get("lc_agent_name")),
        input=attributes.get("input.value"),
        output=attributes.get("output.value"),
    )
    if span.kind == "model":
        _read_openinference_model(span, attributes, complete)
    elif span.kind == "tool":
        span.name = as_name(attributes.get("tool.name")) or span.name
        call_id = first(attributes, "tool.id", "tool_call.id")
        span.fill(call_id=as_name(call_id or first(metadata, "lc_tool_call_id", "tool_call_id")))
        read_tool_output(span, span.output)
    elif span.kind == "retrieval":
        documents = numbered(nested(attributes, "retrieval.documents"))
        span.output = [found.get("document") for found in documents] or span.output


def _read_openinference_model(span: Span, attributes: Json, complete: bool) -> None:
    llm = nested(attributes, "llm")
    request = parsed(llm.get("invocation_parameters"))
    counts = as_dict(llm.get("token_count"))
    cached = dig(counts, "prompt_details", "cache_read")
    history, replies = (
        _openinference_messages(llm.get("input_messages")),
        _openinference_messages(llm.get("output_messages")),
    )
    schemas = [dig(tool, "tool", "json_schema") for tool in numbered(llm.get("tools"))]
    span.fill(
        usage=read_usage({**counts, "cached_tokens": cached}),
        model=as_name(llm.get("model_name")),
        settings=read_settings(request),
        tools=read_tools(schemas or dig(request, "tools")),
    )
    # Past its limit on attributes the SDK drops some, and not every exporter says so. The raw
    # request and response are one attribute each, so they are whole or absent.
    raw = Span("model")
    payloads = (parsed(value) for value in (span.input, span.output))
    read_model_call(raw, *(value if isinstance(value, dict | list) else None for value in payloads))
    prefer_raw = not complete or len(raw.history) >= len(history) or raw.instructions
    span.fill(history=raw.history if prefer_raw else None, replies=raw.replies)
    span.fill(history=history, replies=replies)
    span.is_answered |= raw.is_answered
    if span.history is not raw.history:
        raw.instructions = None
    span.fill(**{name: value for name, value in vars(raw).items() if name != "kind"})
    if not span.history:
        read_model_call(span, llm.get("prompts") or span.input, span.output)


def _openinference_messages(branch: Any) -> list[Message]:
    messages = []
    for entry in numbered(branch):
        message = as_dict(entry.get("message"))
        blocks = [
            as_dict(item.get("message_content")) for item in numbered(message.get("contents"))
        ]
        calls = [item.get("tool_call") for item in numbered(message.get("tool_calls"))]
        if name := message.get("function_call_name"):
            calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
        content = message.get("content") or [it for it in blocks if it.get("type") != "tool_use"]
        role = "tool" if message.get("tool_call_id") else message.get("role")
        whole = {**message, "role": role, "content": content or None, "tool_calls": calls}
        messages.append(read_message(whole, "assistant" if calls else "user"))
    return messages


_OPENLLMETRY_HINT = "Set TRACELOOP_TRACE_CONTENT=true, and record again."
_OPENLLMETRY_KINDS: dict[str, SpanKind] = {"tool": "tool", "agent": "agent"}
_BLOCKS = ("text", "tool_use", "tool_result", "thinking", "image", "image_url", "input_text")


def _read_openllmetry(span: Span, attributes: Json) -> None:
    prompts = numbered(nested(attributes, "gen_ai.prompt") or nested(attributes, "llm.prompts"))
    request = lowered(attributes.get("llm.request.type"))
    span.fields |= ids_in(nested(attributes, "traceloop.association.properties"))
    if request in ("chat", "completion") or (prompts and not request):
        span.kind = "model"
        given = nested(attributes, "gen_ai.completion") or nested(attributes, "llm.completions")
        span.fill(
            hint=_OPENLLMETRY_HINT,
            history=[_openllmetry_message(prompt, "user") for prompt in prompts],
            replies=[
                _openllmetry_message(completion, "assistant") for completion in numbered(given)
            ],
            tools=read_tools(numbered(nested(attributes, "llm.request.functions"))),
        )
    elif request:
        span.fill(
            hint=_OPENLLMETRY_HINT
        )  # An embedding or a reranking, which is no turn of the agent's.
    elif kind := lowered(attributes.get("traceloop.span.kind")):
        _read_entity(span, kind, attributes)


def _read_entity(span: Span, kind: str, attributes: Json) -> None:
    span.kind = _OPENLLMETRY_KINDS.get(kind, span.kind)
    span.name = as_name(attributes.get("traceloop.entity.name")) or span.name
    given = parsed(attributes.get("traceloop.entity.input"))
    output = parsed(attributes.get("traceloop.entity.output"))
    # A decorator records `args` and `kwargs`; the LangChain handler, `inputs` beside its own.
    inputs = first(given, "inputs", "input_str") or dig(given, "kwargs") or dig(given, "args")
    if isinstance(inputs, list) and len(inputs) == 1:
        inputs = inputs[0]
    if "kwargs" in as_dict(output):
        output = first(output, "output", "outputs") or output
    span.fill(hint=_OPENLLMETRY_HINT, input=inputs, output=output)
    if span.kind == "tool":
        span.fill(call_id=as_name(dig(given, "kwargs", "tool_call_id")))
        read_tool_output(span, span.output)


def _openllmetry_message(flat: Json, default_role: str) -> Message:
    content: Any = parsed(flat.get("content"))
    blocks = as_dicts(content) if isinstance(content, list) else []
    if not blocks or not all(block.get("type") in _BLOCKS for block in blocks):
        content = flat.get("content")
    role = lowered(flat.get("role"))
    if role == "thinking":
        role, content = "assistant", [{"type": "thinking", "thinking": content}]
    role = default_role if role in ("", "unknown") else role
    calls = numbered(flat.get("tool_calls"))
    return read_message({**flat, "role": role, "content": content, "tool_calls": calls})
