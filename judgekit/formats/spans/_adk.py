"""The attributes of Google's Agent Development Kit."""

import re

from judgekit.formats._values import Json, as_dict, as_name, parsed
from judgekit.formats.chat._content import text_of
from judgekit.formats.spans._calls import read_model_call, read_tool_output
from judgekit.formats.spans._tree import Span

_HINT = "Unset ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS, and record again."
_AGENT_RUN = re.compile(r"agent_run \[(.+)\]")
_RELAYED = re.compile(r"For context:.*\s+\[\w+\] (said:|thought:|called tool|`|tool )")


def read_adk(span: Span, attributes: Json) -> None:
    request, response, arguments, result = (
        parsed(attributes.get(f"gcp.vertex.agent.{name}"))
        for name in ("llm_request", "llm_response", "tool_call_args", "tool_response")
    )
    if named := _AGENT_RUN.fullmatch(span.name or ""):
        span.fill(agent=named[1])
    # With content capture off, each of the four is an empty object.
    if arguments is not None:
        span.kind, span.hint = "tool", _HINT
        if arguments or result:
            span.input = arguments
            read_tool_output(span, result)
    elif request is not None and result is None:
        span.kind, span.hint = "model", _HINT
        read_model_call(span, as_dict(request), as_dict(response))
        span.is_answered |= bool(response)
        span.fill(error=as_name(as_dict(response).get("error_code")))


def mark_relayed_turns(span: Span) -> None:
    """ADK tells an agent what the others did in messages with the user's role."""
    for message in span.history:
        if message.role == "user" and _RELAYED.match(text_of(message.parts) or ""):
            message.role = "system"
