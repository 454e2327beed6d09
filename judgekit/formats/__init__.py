"""Reads other tools' files as traces.

`_load` finds the files, `_records` reads their JSON, `_registry` picks each record's reader in
`chat/`, `spans/` or `logs/`, and `_assembly` runs it. Every reader fills a `_builder.TraceBuilder`.
"""

from judgekit.formats._failures import mark_failures
from judgekit.formats._load import Traces, load_traces, lost_records
from judgekit.formats._records import read_records
from judgekit.formats._unread import incomplete_reasons
from judgekit.formats.spans._pulled import PUSHED_PREFIX, is_other_work, pulled_record

__all__ = [
    "PUSHED_PREFIX",
    "Traces",
    "incomplete_reasons",
    "is_other_work",
    "load_traces",
    "lost_records",
    "mark_failures",
    "pulled_record",
    "read_records",
]
