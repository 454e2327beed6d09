"""What platforms put around their spans: the pages of an API, and the tables that pandas saves."""

from collections.abc import Iterable, Iterator

from judgekit.formats._builder import Fragment
from judgekit.formats._values import Json, as_dict, as_list, dig, number, page_items
from judgekit.formats.spans._steps import span_fragment
from judgekit.formats.spans._tree import Page, Span


def page_fragments(record: Json, given: Iterable[Span]) -> Iterator[Fragment]:
    """The spans of a record. If it is one page of several, they say so."""
    spans, meta = list(given), as_dict(record.get("meta"))
    if spans and record.keys() & {"next_cursor", "cursors", "meta"}:
        cursor = record.get("next_cursor") or dig(record, "cursors", "next") or meta.get("cursor")
        pages_left = (number(meta.get("totalPages")) or 0) > (number(meta.get("page")) or 1)
        page = Page(bool(cursor) or pages_left, spans[-1].start, spans[-1].end)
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


def may_be_cut(spans: list[Span], lacks_root: bool) -> bool:
    """Whether a trace may go on in the next page. Pages are sorted by time, either way."""
    times = [time for span in spans for time in (span.start, span.end) if time]
    for page in {span.page for span in spans if span.page and span.page.has_next}:
        if lacks_root or not (times and page.start):
            return True
        if min(times) <= (page.end or page.start) and page.start <= max(times):
            return True
    return False
