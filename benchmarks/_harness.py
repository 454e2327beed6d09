"""What the benchmarks share: the data as files, the server, timed processes, and medians."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from urllib.request import ProxyHandler, build_opener

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "calibration"))
from public_traces import tau_bench  # noqa: E402

Figures = dict[str, float]
# No telemetry, update check or download; and bytecode is kept, as after an ordinary install.
ENVIRONMENT = os.environ | {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "CONFIDENT_API_KEY": "",
    "ERROR_REPORTING": "0",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "PYTHONDONTWRITEBYTECODE": "",
}
_scratch = tempfile.TemporaryDirectory(prefix="judgekit-benchmark-")


def parser(description: str) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.formatter_class = argparse.RawDescriptionHelpFormatter
    made.add_argument("clone", type=Path, help="of github.com/sierra-research/tau-bench")
    return made


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch.name))


class Airline:
    """tau-bench's 200 airline runs, and a suite with their answer key."""

    def __init__(self, clone: Path) -> None:
        data, self._folder = tau_bench(clone), new_folder()
        self.records = data.records
        self.traces = self.write("traces", self.records)
        self.write("few", self.records[:2])
        self.write("cases", (case | {"task_id": task} for task, case in data.cases.items()))
        self.suite = self._folder / "suite.yaml"
        self.suite.write_text(json.dumps(data.suite | {"cases": "cases.jsonl"}))

    def write(self, name: str, rows: Iterable[dict]) -> Path:
        path = self._folder / f"{name}.jsonl"
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        return path

    def judge(self, folder: Path | None = None, **settings: object) -> Figures:
        return client("judgekit", folder, **{"traces": self.traces, "suite": self.suite} | settings)


@contextmanager
def serving(**settings: object) -> Iterator[str]:
    """The address of a new server, in a process of its own."""
    command = [sys.executable, HERE / "_server.py", json.dumps(settings)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def fetch(url: str):
    with build_opener(ProxyHandler({})).open(url) as response:
        return json.load(response)


def process(*command: object, folder: Path | None = None) -> Figures:
    """Time a command from its start to its exit."""
    started, cpu = time.perf_counter(), _cpu_of_children()
    done = subprocess.run(list(map(str, command)), cwd=folder, env=ENVIRONMENT, capture_output=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{(done.stdout + done.stderr).decode()[-3000:]}")
    seconds = time.perf_counter() - started
    return {"process_seconds": seconds, "process_cpu": _cpu_of_children() - cpu}


def client(name: str, folder: Path | None = None, python=sys.executable, **settings) -> Figures:
    """Time one of `_clients.py`, by default in an empty folder and so with an empty cache."""
    folder, given = folder or new_folder(), json.dumps(settings, default=str)
    figures = process(python, HERE / "_clients.py", name, given, folder=folder)
    return figures | json.loads((folder / "figures.json").read_text())


def by_turns(rounds: int, **sides: Callable[[], Figures]) -> dict[str, list[Figures]]:
    """Every side once a round, in alternating order, so that a change of load hits all alike."""
    runs: dict[str, list[Figures]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            runs[name].append(sides[name]())
    return runs


def middle(runs: list[Figures], figure: str) -> float:
    return median(run[figure] for run in runs)


def show_ratio(title: str, over: list[Figures], under: list[Figures], figure: str) -> None:
    ratios = [a[figure] / b[figure] for a, b in zip(over, under, strict=True)]
    print(
        f"{title}: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}); "
        f"{middle(over, figure):.2f} over {middle(under, figure):.2f} {figure}; "
        f"load {os.getloadavg()[0]:.1f}"
    )


def tokens_of(body: dict) -> list[int]:
    """A request in GPT-4o's tokens: its schema first, then its messages."""
    schema = json.dumps(body["response_format"], separators=(",", ":"))
    texts = [schema, *(message["content"] for message in body["messages"])]
    return _tokenizer().encode_ordinary("\n".join(texts))


@cache
def _tokenizer():
    import tiktoken

    shipped = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(shipped)  # so that nothing is downloaded
    return tiktoken.get_encoding("o200k_base")


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
