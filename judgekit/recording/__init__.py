"""Writing the trace of a live agent, and serving a trace's tool results to a changed one."""

from judgekit.recording._recorder import BlockedCallError, Recorder
from judgekit.recording._replay import LeftRecordingError, Replay
from judgekit.recording._tool import tool

__all__ = ["BlockedCallError", "LeftRecordingError", "Recorder", "Replay", "tool"]
