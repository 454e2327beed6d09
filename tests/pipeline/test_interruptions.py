"""The command as a real process: stopped, killed, out of disk, and beside another."""

import resource
import signal
import subprocess
import sys
import threading

import pytest
from builders import long_trace, read_lines, short_trace, write_traces

import judgekit as jk

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def start(server, tmp_path):
    started = []

    def run(out, *flags, model="openai/m", **settings):
        judge = ["--judge", model, "--api-base", server.url] if model else []
        command = [sys.executable, "-m", "judgekit", "run", "t.jsonl", "--out", out, *judge, *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, **pipes, **settings))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def stall_after(server, count):
    """Returns two events: one that is set at the stall, and one that ends it."""
    stalled, released = threading.Event(), threading.Event()

    def respond(asked):
        if asked.number > count:
            stalled.set()
            released.wait(120)
        return asked.verdict(score=len(asked.text) % 6)

    server.respond = respond
    return stalled, released


def allow_ctrl_c():
    """A background job, such as a CI step, inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopped_run_resumes_to_the_results_of_an_unbroken_one(server, start, cli, tmp_path, stop):
    write_traces(tmp_path / "t.jsonl", [f(n) for n in range(6) for f in (short_trace, long_trace)])
    stalled, released = stall_after(server, 12)
    process = start("run", "--concurrency", "1", preexec_fn=allow_ctrl_c)
    assert stalled.wait(120)
    finished = read_lines(tmp_path / "run" / "results.jsonl")
    process.send_signal(stop)
    said = process.communicate(timeout=60)[1]
    released.set()
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert "same command" in said and "Traceback" not in said
    assert finished
    assert read_lines(tmp_path / "run" / "results.jsonl")[: len(finished)] == finished
    with (tmp_path / "run" / "results.jsonl").open("a") as file:
        file.write('{"trace_id": "cut of')

    flags = "--judge", "openai/m", "--api-base", server.url
    assert cli("run", "t.jsonl", "--out", "run", *flags).code == 0
    assert len(server.requests) == len({asked.text for asked in server.requests}) + 1
    cli("run", "t.jsonl", "--out", "unbroken", *flags, "--cache-dir", "fresh")
    for name in "results.jsonl", "traces.jsonl":
        assert read_lines(tmp_path / "run" / name) == read_lines(tmp_path / "unbroken" / name)


@pytest.mark.parametrize("model", [None, "openai/m"])
def test_full_disk_is_a_clear_error_and_the_run_goes_on_afterwards(
    server, start, cli, tmp_path, monkeypatch, model
):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the limit would cut a .pyc file short
    write_traces(tmp_path / "t.jsonl", [long_trace(n) for n in range(40)])
    process = start("run", model=model, preexec_fn=limit_file_size)
    said = process.communicate(timeout=120)[1]
    assert process.returncode == 2
    assert "cannot be" in said
    assert len(said.splitlines()) == 1
    judge = ["--judge", model, "--api-base", server.url] if model else []
    cli("run", "t.jsonl", "--out", "run", *judge)
    assert jk.load_run(tmp_path / "run").summary.judged == 40


def test_two_runs_share_a_cache_but_not_a_folder(server, start, cli, tmp_path):
    write_traces(tmp_path / "t.jsonl", [long_trace(n) for n in range(10)])
    stalled, released = stall_after(server, 0)
    first = start("first")
    assert stalled.wait(120)
    flags = "--judge", "openai/m", "--api-base", server.url
    refused = cli("run", "t.jsonl", "--out", "first", *flags, "--overwrite")
    assert (refused.code, "another run" in refused.err) == (2, True)
    released.set()
    assert cli("run", "t.jsonl", "--out", "second", *flags).code == 0
    first.communicate(timeout=120)
    assert list(jk.load_run("first")) == list(jk.load_run("second"))
