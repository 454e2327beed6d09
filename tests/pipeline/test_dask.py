"""On a real scheduler, with workers in processes and folders of their own."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from builders import long_trace, short_trace, write_traces
from scripted_server import Fail

import judgekit as jk

distributed = pytest.importorskip("distributed")

TRACES = [build(number) for number in range(6) for build in (short_trace, long_trace)]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file)
        with distributed.Client(scheduler_file=str(file), set_as_default=False) as client:
            self.address = json.loads(file.read_text())["address"]
            self.workers = [
                self._start("worker", self.address, "--no-nanny", "--nthreads", "1") for _ in "ab"
            ]
            client.wait_for_workers(2, timeout=120)

    def _start(self, *arguments):
        home = self.folder / str(len(self.processes))
        home.mkdir()
        private = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *private]
        environment = os.environ | {"JUDGEKIT_CACHE_DIR": str(home / "cache")}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes.append(subprocess.Popen(command, cwd=home, env=environment, **quiet))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as running:
        yield running


@pytest.fixture
def own_cluster(tmp_path):
    """For a test that changes or kills workers."""
    with closing(Cluster(tmp_path)) as running:
        yield running


@pytest.fixture(autouse=True)
def varied_scores(server):
    server.respond = lambda asked: asked.verdict(score=len(asked.text) % 6)


def test_cluster_gives_the_results_of_one_process_and_fills_this_cache(server, make_judge, cluster):
    def where(trace, case):
        return [jk.Finding(rule="process", message=str(os.getpid()), advisory=True)]

    spread = jk.evaluate(TRACES, judge=make_judge(), scheduler=cluster.address)
    made = len(server.requests)
    assert list(jk.evaluate(TRACES, judge=make_judge())) == list(spread)
    assert len(server.requests) == made == spread.summary.spend.requests
    assert not list(cluster.folder.rglob("cache.db"))
    graded = jk.evaluate(TRACES, graders=[where], scheduler=cluster.address)
    processes = {f.message for result in graded for f in result.findings if f.rule == "process"}
    assert processes <= {str(worker.pid) for worker in cluster.workers}
    assert processes


def test_limits_hold_for_all_workers_together(server, make_judge, cluster):
    server.respond = lambda asked: time.sleep(0.2) or asked.verdict()
    jk.evaluate(TRACES[:4], judge=make_judge(concurrency=3), scheduler=cluster.address)
    assert server.most_at_once <= 3
    started, before = time.monotonic(), len(server.requests)
    judge = make_judge(requests_per_minute=240, cache_dir=False)
    jk.evaluate(TRACES[:4], judge=judge, scheduler=cluster.address)
    assert time.monotonic() - started >= (len(server.requests) - before - 1) / 4


def test_provider_errors_are_handled_as_in_one_process(server, make_judge, cluster):
    errors = {1: Fail(429, headers={"Retry-After": "0.1"}), 2: Fail(400, "temperature: refused")}
    server.respond = lambda asked: errors.get(asked.number) or asked.verdict()
    run = jk.evaluate(TRACES[:1], judge=make_judge(), scheduler=cluster.address)
    assert (run[0].score, "temperature" in server.requests[-1].body) == (4, False)
    server.respond = lambda asked: Fail(401, "Incorrect API key")
    with pytest.raises(jk.ProviderError, match="key for"):
        jk.evaluate(TRACES, judge=make_judge(), scheduler=cluster.address)


def test_worker_with_another_address_in_its_environment_sends_nothing(
    server, own_cluster, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    theirs = server.url.replace("v1", "elsewhere")
    with distributed.Client(own_cluster.address, set_as_default=False) as client:
        client.run(lambda: os.environ.update(OPENAI_API_BASE=theirs))
    with pytest.raises(jk.ProviderError, match="another address"):
        jk.evaluate(TRACES, judge="openai/m", scheduler=own_cluster.address)
    assert not server.requests


def test_nothing_is_lost_when_a_worker_is_killed(server, make_judge, own_cluster):
    expected, answer = list(jk.evaluate(TRACES, judge=make_judge(cache_dir=False))), server.respond
    before, killed = len(server.requests), threading.Event()

    def respond(asked):
        if asked.number == before + 8:
            own_cluster.workers[0].kill()
            killed.set()
        killed.wait(120)
        return answer(asked)

    server.respond = respond
    judge = make_judge(concurrency=8)  # no reply comes before the eighth request
    assert list(jk.evaluate(TRACES, judge=judge, scheduler=own_cluster.address)) == expected
    assert own_cluster.workers[0].poll() is not None


def test_cluster_that_loses_every_worker_stops_the_run(
    server, make_judge, own_cluster, monkeypatch
):
    def respond(asked):
        for worker in own_cluster.workers:
            worker.kill()
            worker.wait()
        return asked.verdict()

    server.respond = respond
    monkeypatch.setattr("judgekit.pipeline._dask._SECONDS_FOR_WORKERS", 1)
    with pytest.raises(jk.ProviderError, match="no workers left"):
        jk.evaluate(TRACES, judge=make_judge(), scheduler=own_cluster.address)


def test_ctrl_c_ends_local_workers_without_a_traceback(server, tmp_path):
    asked_once, released = threading.Event(), threading.Event()
    server.respond = lambda asked: asked_once.set() or (released.wait(120) and asked.verdict())
    write_traces(tmp_path / "t.jsonl", TRACES)
    flags = "--out", "run", "--judge", "openai/m", "--api-base", server.url, "--workers", "1"
    process = subprocess.Popen(
        [sys.executable, "-m", "judgekit", "run", "t.jsonl", *flags],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    assert asked_once.wait(120)
    os.killpg(process.pid, signal.SIGINT)
    _, said = process.communicate(timeout=120)
    released.set()
    assert (process.returncode, said[:8], "Traceback" in said) == (130, "Stopped.", False)


def test_local_workers_from_the_command(server, cli, tmp_path):
    write_traces(tmp_path / "t.jsonl", TRACES)
    run = "run", "t.jsonl", "--judge", "openai/m", "--api-base", server.url
    command = [sys.executable, "-m", "judgekit", *run, "--out", "two", "--workers", "2"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    cli(*run, "--out", "one", "--cache-dir", "fresh")
    assert list(jk.load_run("two")) == list(jk.load_run("one"))
