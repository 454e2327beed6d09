"""Which conventions an OpenTelemetry span follows. One trace may mix several."""

from judgekit.formats._genai import read_genai
from judgekit.formats._langfuse import read_langfuse_span
from judgekit.formats._openinference import read_openinference
from judgekit.formats._openllmetry import read_openllmetry
from judgekit.formats._span import Span, ids_in
from judgekit.formats._values import Json, first


def read_attributes(
    span: Span, attributes: Json, events: list[tuple[str, Json]], complete: bool
) -> None:
    """Each dialect fills in what those before it left empty."""
    if "langfuse.observation.type" in attributes:
        read_langfuse_span(span, attributes)
    if (
        "openinference.span.kind" in attributes
        or "llm.output_messages.0.message.role" in attributes
    ):
        read_openinference(span, attributes, complete)
    read_openllmetry(span, attributes)
    read_genai(span, attributes, events)
    thread = first(attributes, "gen_ai.conversation.id", "session.id", "langfuse.session.id")
    span.fields = ids_in({"thread_id": thread, **attributes}) | span.fields
