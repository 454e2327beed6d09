"""Finds the trace files in a folder, among a tool's other files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.formats._binary import BINARY_TYPES, converted, refusal
from judgekit.formats._records import read_records
from judgekit.formats._values import Json, as_dict, clean
from judgekit.formats.coding import _openhands, _openhands_sdk
from judgekit.schema import InputError, Notice

_TRACE_TYPES = (".json", ".jsonl", ".ndjson", ".eval", ".traj")
TEXT_TYPES = (".txt", ".log")
# Passed over unless they hold traces.
_COMPANIONS = (
    # Inspect, EvalScope and Harbor
    *("logs.json", "listing.json", "eval-set.json", "reports/*/*.json", "progress.json"),
    *("config.json", "lock.json", "result.json", "reward.json"),
    # SWE-agent, OpenHands and SWE-bench
    *("preds.json", "all_preds.jsonl", "*.swebench.jsonl", "*.swebench_eval.jsonl"),
    *("cost_report.jsonl", "metadata.json", "meta.json", "init.json", "base_state.json"),
    *("llm_registry.json", "exp_config.json", "TASKS.json"),
    # Claude Code and Gemini CLI
    *("sessions-index.json", "agent-*.meta.json", "checkpoints/*.json"),
)
# These quote a run's messages and what its commands printed, which may look like traces.
_LOGS = (
    *("*.trace.log", "*.debug.log", "*.info.log", "run_batch*.log", "minisweagent.log"),
    *("instance_*.log", "run_instance.log", "test_output.txt"),
)
# What repeats the runs of a file or folder beside it.
_COPIES = {
    "event_cache": "events",
    "llm_completions": "output*.jsonl",
    "output.critic_attempt_*.jsonl": "output.jsonl",
    "attempt_[0-9]*": "*.traj",
}
_REPORT_FIELDS = {"model_patch", "resolved", "resolved_ids", "resolved_instances"}
_RUN_FIELDS = {"messages", "steps", "history", "trajectory", "traj", "events"}
_EVENT_FILE = re.compile(r"(?:event[-_])?(\d+)(?:[-_][\w-]+)?\.json")
_TRAJECTORY_FILE = re.compile(r"(?!last_mini_run\.)(.+)\.traj(\.json)?(\.gz)?")


class File(NamedTuple):
    path: Path
    name: str
    """Its path within the source, without the extension: the same on every machine."""
    in_folder: bool
    """Found in a folder, and not named by the user."""
    events: Sequence[tuple[int, Path]] = ()
    """If `path` is a folder that is one trace, its numbered files."""


def find_files(source: Path, any_type: bool) -> Iterator[File | Notice]:
    if not source.is_dir():
        yield File(source, _file_name(Path(source.name)), in_folder=False)
    elif _is_run_folder(source):
        yield File(source / "traces.jsonl", "traces", in_folder=False)
    else:
        yield from _walk(source, source, any_type, set())


def _walk(folder: Path, top: Path, any_type: bool, seen: set[Path]) -> Iterator[File | Notice]:
    seen.add(folder.resolve())  # Symbolic links may form a cycle.
    try:
        paths = sorted(folder.iterdir(), key=lambda path: path.name)
    except OSError as error:
        yield Notice(cause=f"the folder cannot be read: {error.strerror}.", path=printable(folder))
        return
    if events := [] if any_type else _event_files(paths):
        yield File(folder, printable(folder.name), True, events)
        paths = sorted(set(paths) - {path for _, path in events})
    for path in paths:
        if path.name.startswith((".", "__MACOSX")) or (not any_type and _is_passed_over(path)):
            continue
        if path.is_dir():
            if not _is_run_folder(path) and path.resolve() not in seen:
                yield from _walk(path, top, any_type, seen)
        elif (any_type or _may_hold_traces(path)) and not path.is_fifo():
            yield File(path, _file_name(path.relative_to(top)), in_folder=True)


def _may_hold_traces(path: Path) -> bool:
    if file_type(path) not in BINARY_TYPES:
        return file_type(path) in _TRACE_TYPES + TEXT_TYPES
    copy = converted(path)
    is_converted = copy.exists() and path.exists() and copy.stat().st_mtime >= path.stat().st_mtime
    return not is_converted and refusal(path) is not None


def _is_run_folder(folder: Path) -> bool:
    try:
        return (folder / "manifest.json").is_file() and (folder / "results.jsonl").is_file()
    except OSError:
        return False


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def file_type(path: Path) -> str:
    return _without_gz(path).suffix.lower()


def _file_name(path: Path) -> str:
    return printable(_without_gz(path).with_suffix("").as_posix())


def printable(path: Path | str) -> str:
    """A file name that is not UTF-8 holds half surrogates, which cannot be stored."""
    return str(clean(str(path)))


def _is_passed_over(path: Path) -> bool:
    """Whether this file or folder is a log, or a second copy of the traces beside it."""
    originals = (original for copy, original in _COPIES.items() if path.match(copy))
    beside = (it for original in originals for it in path.parent.glob(original))
    return any(map(path.match, _LOGS)) or any(it.exists() and it.stat().st_size for it in beside)


def is_companion(path: Path) -> bool:
    """Whether a file in which no trace was found is a tool's report, predictions or settings."""
    if any(map(path.match, _COMPANIONS)):
        return True
    if instance_id(path):
        return False
    reports = [_is_report(record.value) for record in islice(read_records(path), 10_000)]
    return bool(reports) and all(reports)


def _is_report(value: Any) -> bool:
    """SWE-bench's files have any name. Each record is about one instance, or maps ids to such."""
    record = as_dict(value)
    entries = [record] if record.keys() & _REPORT_FIELDS else list(map(as_dict, record.values()))
    return bool(entries) and all(
        it.keys() & _REPORT_FIELDS and not it.keys() & _RUN_FIELDS for it in entries
    )


def instance_id(path: Path) -> str | None:
    """SWE-agent and mini-swe-agent name a trajectory's file after its task."""
    return found[1] if (found := _TRAJECTORY_FILE.fullmatch(path.name)) else None


def _event_files(paths: list[Path]) -> list[tuple[int, Path]]:
    """Those of a folder's files that are one OpenHands event each, in order, with their numbers."""
    named = ((_EVENT_FILE.fullmatch(path.name), path) for path in paths)
    numbered = sorted((int(found[1]), path) for found, path in named if found and path.is_file())
    for _, path in numbered[:3]:
        with suppress(InputError):
            records = list(islice(read_records(path), 2))
            if len(records) == 1 and _is_openhands_event(as_dict(records[0].value)):
                return numbered
    return []


def _is_openhands_event(record: Json) -> bool:
    return _openhands.is_single_event(record) or _openhands_sdk.is_event(record)
