"""What lies in a folder of results: a tool's other files, and traces kept as one file an event."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from judgekit.formats._records import read_records
from judgekit.formats._values import Json, as_dict
from judgekit.formats.coding import _openhands, _openhands_sdk
from judgekit.schema import InputError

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


def is_passed_over(path: Path) -> bool:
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


def event_files(paths: list[Path]) -> list[tuple[int, Path]]:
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
