import signal
import subprocess
import sys

import pytest
from recorded import echo, loaded

import judgekit as jk
from judgekit.recording import Recorder

KILLED = """
import sys
from judgekit.recording import Recorder, tool

@tool
def log_in(password):
    print("running", flush=True)
    sys.stdin.read()

with Recorder(sys.argv[1]) as run:
    run.user("Try swordfish.")
    log_in("swordfish")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_run_leaves_a_readable_redacted_trace(tmp_path):
    command = [sys.executable, "-c", KILLED, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"running\n"
        child.kill()
        assert child.wait() == -signal.SIGKILL
    (trace,) = loaded(tmp_path)
    assert trace.steps[0].text == "Try [REDACTED:password:1]."
    assert trace.steps[1].unfinished
    assert "ends before the run does" in trace.error


def test_line_that_a_crash_cut_off_does_not_spoil_the_next_run(tmp_path):
    (tmp_path / "all.jsonl").write_text('{"trace_id": "old", "event_ty')
    with Recorder(tmp_path / "all.jsonl", agent={"model": "m"}):
        echo(1)
    assert [trace.agent.model for trace in jk.load_traces(tmp_path)] == ["m"]
