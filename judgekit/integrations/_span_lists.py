"""For platforms that list spans and not traces: which traces they make up, and which have ended."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from judgekit.integrations._platform import Listed

MARGIN = timedelta(days=1)
"""How much earlier a list begins, so that the tail of an older trace is not taken for a new one."""


class ListedSpan(NamedTuple):
    trace_id: str
    id: str
    parent_id: str | None
    """`None` for a root."""
    start: datetime
    has_ended: bool


@dataclass
class _Tally:
    start: datetime
    spans: int = 0
    ended: int = 0


def listed_traces(spans: Iterable[ListedSpan], since: datetime | None) -> Iterator[Listed]:
    """The traces that started at or after `since`. A span that arrives or ends makes a version."""
    tallies: dict[str, _Tally] = {}
    for span in spans:
        tally = tallies.setdefault(span.trace_id, _Tally(span.start))
        tally.start = min(tally.start, span.start)
        tally.spans += 1
        tally.ended += span.has_ended
    for trace_id, it in tallies.items():
        if since is None or it.start >= since:
            yield Listed(trace_id, f"{it.ended}/{it.spans}", {"start": it.start.isoformat()})


def is_finished(spans: Sequence[ListedSpan]) -> bool:
    parents = {None, *(span.id for span in spans)}
    return all(span.has_ended and span.parent_id in parents for span in spans)


def root_key(spans: Sequence[ListedSpan]) -> dict[str, str]:
    """The root's id, for `Fetched.keys`. Where a trace has several, none stands for all of it."""
    roots = {span.id for span in spans if span.parent_id is None}
    return {"root": roots.pop()} if len(roots) == 1 else {}


def score_id(project_id: str, trace_id: str, name: str) -> str:
    """The same on every push, so that a repeated request cannot make a second score."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"judgekit:{project_id}/{trace_id}/{name}"))
