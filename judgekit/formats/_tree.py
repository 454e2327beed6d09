"""The spans of one trace, put in order: which are real calls, and under whom each ran."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from judgekit.formats._span import Span

_EARLIEST = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Context:
    """What a span inherits from those above it."""

    agent: str | None = None
    tool: Span | None = None
    """The tool call within which it ran, as a sub-agent does."""
    model: Span | None = None
    """The model call that wraps it, where two tracers recorded one call."""
    depth: int = 0


def in_order(spans: list[Span]) -> list[Span]:
    """One span for each id, by starting time. Of two at one time, the model's came first."""
    merged: dict[object, Span] = {}
    for span in spans:
        if span.kind != "note":
            known = merged.setdefault(span.id or span, span)
            known.offer(**vars(span))
    # A tracer may write the same messages both on the span and in a log record.
    told = {span: (bool(span.history), bool(span.replies)) for span in merged.values()}
    for note in spans:
        if note.kind == "note" and (owner := merged.get(note.id)):
            owner.history += [] if told[owner][0] else note.history
            owner.replies += [] if told[owner][1] else note.replies
    ordered = list(merged.values())
    if any(span.start is None or span.id is None for span in ordered if span.kind != "header"):
        return ordered
    return sorted(
        ordered, key=lambda span: (span.start or _EARLIEST, span.kind != "model", len(span.history))
    )


def contexts(spans: list[Span]) -> dict[Span, Context]:
    by_id = {span.id: span for span in spans if span.id}
    found: dict[Span, Context] = {}
    for span in spans:
        line: dict[Span, None] = {}
        above: Span | None = span
        while above is not None and above not in found and above not in line:
            line[above] = None
            above = by_id.get(above.parent_id or "")
        for below in reversed(line):
            context = _below(above, found[above]) if above in found else Context()
            named = below.agent or (below.name if below.kind == "agent" else None)
            found[below] = replace(context, agent=named or context.agent)
            above = below
    return found


def _below(parent: Span, context: Context) -> Context:
    if parent.kind == "tool":
        return Context(context.agent, parent, None, context.depth + 1)
    model = parent if parent.kind == "model" else context.model
    return Context(context.agent, context.tool, model, context.depth + 1)


def _richness(span: Span) -> tuple[bool, bool]:
    return bool(span.replies), bool(span.history)


def echoes(spans: list[Span]) -> Iterator[Span]:
    """A provider's SDK may add a span without messages beside a tracer's, for the same call."""
    latest: dict[str | None, Span] = {}
    for span in spans:
        if span.kind != "model" or not (span.start and span.end):
            continue
        if span.history or span.replies:
            latest[span.parent_id] = span
            continue
        full = latest.get(span.parent_id)
        if (
            full
            and full.end
            and span.end <= full.end
            and span.response_id in (None, full.response_id)
        ):
            full.offer(usage=span.usage)
            yield span


def real_calls(spans: list[Span], context: dict[Span, Context]) -> list[Span]:
    """The model and tool calls, each once, though a framework and its client both traced it."""
    doubles = set(echoes(spans))
    for span in spans:
        wrapper, tool = context[span].model, context[span].tool
        if span.kind == "model" and wrapper:
            inner_is_bare = _richness(span) < _richness(wrapper)
            doubles.add(span if inner_is_bare else wrapper)
            if inner_is_bare:
                wrapper.offer(usage=span.usage)
        elif span.kind == "tool" and tool and (span.name, span.parent_id) == (tool.name, tool.id):
            tool.offer(input=span.input, output=span.output, error=span.error)
            doubles.add(span)
        elif span.kind == "retrieval" and tool:
            doubles.add(span)
    kinds = ("model", "tool", "retrieval")
    return [span for span in spans if span.kind in kinds and span not in doubles]
