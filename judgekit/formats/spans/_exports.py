"""What platforms put around their spans: the pages of an API, and the tables that pandas saves."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from judgekit.formats._builder import Fragment
from judgekit.formats._values import Json, as_dict, as_list, dig, number, page_items
from judgekit.formats.spans._steps import span_fragment
from judgekit.formats.spans._tree import Page, Span

_TIME_TO_END = timedelta(seconds=0.1)  # Less than a call of a model takes.


def page_fragments(record: Json, given: Iterable[Span]) -> Iterator[Fragment]:
    """The spans of a record. If it is one page of several, they say so."""
    spans, meta = list(given), as_dict(record.get("meta"))
    if spans and record.keys() & {"next_cursor", "cursors", "meta"}:
        cursor = record.get("next_cursor") or dig(record, "cursors", "next") or meta.get("cursor")
        pages_left = (number(meta.get("totalPages")) or 0) > (number(meta.get("page")) or 1)
        edges = ((span.start, span.end) for span in (spans[0], spans[-1]))
        page = Page(bool(cursor) or pages_left, number(meta.get("page")), *edges)
        for span in spans:
            span.page = page
    return map(span_fragment, spans)


def table_rows(record: Json) -> Iterator[Json]:
    """The rows that `DataFrame.to_json` wrote in this record, whatever its `orient`."""
    if record.keys() >= {"columns", "data"}:
        columns = list(map(str, as_list(record["columns"])))
        return (dict(zip(columns, as_list(row), strict=False)) for row in as_list(record["data"]))
    if record and all(isinstance(it, dict) for it in record.values()):
        index = next(iter(record.values())).keys()
        if all(it.keys() == index for it in record.values()):
            if index & {"context.trace_id", "trace_id"}:
                return iter(record.values())
            return ({name: cells[at] for name, cells in record.items()} for at in index)
    return iter(page_items(record))


def may_be_cut(spans: list[Span], pages: set[Page]) -> bool:
    """Whether a part of a trace may be in a page that was not given.

    Pages are sorted by time, either way, so only a trace at the edge of one can go on in another.
    """
    if not (own := {span.page for span in spans if span.page}):
        return False
    numbers = {page.number for page in pages}
    has_last_page = any(not page.has_next for page in pages)
    for page in own:
        at_start = _overlaps(spans, *page.first)
        at_end = page.has_next and _overlaps(spans, *page.last)
        if page.has_next and not has_last_page and (at_end or _lacks_parents(spans, 0)):
            return True
        if page.number:
            lacks_previous = page.number > 1 and page.number - 1 not in numbers
            if (at_start and lacks_previous) or (at_end and page.number + 1 not in numbers):
                return True
        # A cursor does not say which page it leads to. Only the trace can show that one is missing.
        elif (at_end or (at_start and any(it.has_next for it in pages - {page}))) and (
            _lacks_parents(spans, 1) or _lacks_end(spans)
        ):
            return True
    return False


def _overlaps(spans: list[Span], start: datetime | None, end: datetime | None) -> bool:
    times = [time for span in spans for time in (span.start, span.end) if time]
    return not (times and start) or (min(times) <= (end or start) and start <= max(times))


def _lacks_parents(spans: list[Span], callers: int) -> bool:
    """Up to `callers` agents may have a parent in another service, which the export leaves out."""
    ids = {None, *(span.id for span in spans)}
    orphans = [span for span in spans if span.parent_id not in ids]
    is_called = all(span.kind in ("agent", "other") for span in orphans)
    return len(orphans) > (callers if is_called else 0)


def _lacks_end(spans: list[Span]) -> bool:
    """Whether the run went on after its last call, which was no answer."""
    calls = [span for span in spans if span.kind in ("model", "tool")]
    last = max(calls, key=lambda span: span.end.timestamp() if span.end else 0, default=None)
    if last is None or last.end is None:
        return last is not None
    is_answer = last.replies and not any(reply.has_call for reply in last.replies)
    end = max(span.end for span in spans if span.end)
    return not is_answer and end - last.end > _TIME_TO_END
