"""The rows of Phoenix's `get_spans_dataframe`. Its API pages hold ordinary spans."""

from collections.abc import Iterator
from typing import Any

from judgekit.formats._builder import Fragment
from judgekit.formats._values import Json
from judgekit.formats.spans._exports import table_rows
from judgekit.formats.spans._otel import read_span
from judgekit.formats.spans._steps import span_fragment
from judgekit.schema import InputError

_NESTED = ("input_messages", "output_messages", "tools", "documents", "contents", "tool_calls")


def is_phoenix(record: Json) -> bool:
    return "context.trace_id" in next(table_rows(record), {})


def read_phoenix(record: Json) -> Iterator[Fragment]:
    for row in table_rows(record):
        if missing := sorted({"context.span_id", "parent_id", "start_time"} - row.keys()):
            raise InputError(
                f"the table of spans has no column {missing[0]}. Export all columns, and the index."
            )
        attributes = {
            name: value
            for column, cell in row.items()
            if column.startswith("attributes.")
            for name, value in _flattened(column.removeprefix("attributes."), cell)
        }
        ids = {"trace_id": row["context.trace_id"], "span_id": row["context.span_id"]}
        yield span_fragment(read_span(row | ids | {"attributes": attributes}))


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The attributes as they were sent. Phoenix nests them by the dots in their names."""
    if isinstance(value, list) and name.endswith(_NESTED) and name.startswith(("llm.", "retr")):
        value = dict(enumerate(value))
    if isinstance(value, dict) and not name.endswith(("json_schema", "parameters", "metadata")):
        for key, item in value.items():
            yield from _flattened(f"{name}.{key}", item)
    elif value is not None:
        yield name, value
