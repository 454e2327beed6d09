"""Other tools' files, read as traces."""

from judgekit.formats._failures import mark_failures
from judgekit.formats._records import read_records
from judgekit.formats._traces import Traces, load_traces

__all__ = ["Traces", "load_traces", "mark_failures", "read_records"]
