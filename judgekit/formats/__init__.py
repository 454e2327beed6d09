"""Other tools' files, read as traces."""

from judgekit.formats._failures import mark_failures
from judgekit.formats._records import read_records
from judgekit.formats._traces import Traces, load_traces, lost_records
from judgekit.formats._unread import in_steps

__all__ = ["Traces", "in_steps", "load_traces", "lost_records", "mark_failures", "read_records"]
