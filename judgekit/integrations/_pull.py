"""`pull`: keep a folder up to date with a project's traces and people's annotations.

Each pull lists the folder's whole period, since a trace can arrive at any time after its start.
It fetches only the traces that are new or may have changed.
"""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path

from judgekit.formats import is_other_work, pulled_record
from judgekit.integrations._annotations import update_labels
from judgekit.integrations._connect import batches, connect, platform_name
from judgekit.integrations._folder import PullFolder, Seen
from judgekit.integrations._platform import Fetched, Listed, Platform
from judgekit.integrations._since import Since, start_time
from judgekit.schema import InputError, Model, fingerprint

_WAIT_FOR_SPANS = timedelta(hours=1)
_WAIT_FOR_END = timedelta(hours=12)


class Pulled(Model):
    """What a pull did. The numbers count traces."""

    platform: str
    project: str
    path: Path
    since: datetime | None
    """The start of the folder's period. `None` for all time."""
    new: int = 0
    updated: int = 0
    """They changed on the platform since an earlier pull."""
    unchanged: int = 0
    running: int = 0
    """They have not ended, and wait for a later pull."""
    skipped: int = 0
    """They have no model, tool or agent in them."""
    missing: list[str]
    """The ids of those that the platform listed and did not give."""
    labels: int
    """How many have people's annotations in the folder's `labels.csv`."""
    label_columns: list[str]


def pull(
    platform: str, project: str, out: str | PathLike[str], since: Since | None = None
) -> Pulled:
    """Write a project's traces to a folder, and people's annotations to its `labels.csv`.

    `platform` is "langfuse", "langsmith", "mlflow" or "phoenix". `since` is a time, a date or a
    period such as "7d". A folder keeps the earliest `since` that it was given.
    """
    name, project = platform_name(platform), str(project).strip()
    start = None if since is None else start_time(since, _now())
    if not project:
        raise InputError("the project's name is empty.")
    client = connect(name, project)
    with PullFolder.open(Path(out).expanduser(), name, project, client.project_id, start) as folder:
        listed = _by_id(client.traces(folder.state.since))
        outcomes = _fetch_due(client, folder, listed)
        stored = [folder.listed(key) for key in listed if folder.has(key)]
        annotations = [it for batch in batches(stored) for it in client.annotations(batch)]
        labelled, columns = update_labels(folder, [it.id for it in stored], annotations)
        counts = Counter(outcome for outcome in outcomes.values() if outcome != "missing")
        return Pulled(
            platform=name,
            project=project,
            path=folder.path,
            since=folder.state.since,
            missing=[key for key, outcome in outcomes.items() if outcome == "missing"],
            labels=labelled,
            label_columns=columns,
            **counts,
        )


def _now() -> datetime:
    return datetime.now(UTC)


def _by_id(traces: Iterable[Listed]) -> dict[str, Listed]:
    """A platform may list a trace once for each span, or again on its next page."""
    versions: dict[str, set[str | None]] = {}
    keys: dict[str, dict[str, str]] = {}
    for trace in traces:
        versions.setdefault(trace.id, set()).add(trace.version)
        keys.setdefault(trace.id, {}).update(trace.keys)
    return {
        key: Listed(key, None if None in own else fingerprint(sorted(map(str, own))), keys[key])
        for key, own in versions.items()
    }


def _fetch_due(client: Platform, folder: PullFolder, listed: dict[str, Listed]) -> dict[str, str]:
    """What became of each trace, as the name of a field of `Pulled`."""
    outcomes: dict[str, str] = {}
    # A root that arrives last can move the start of its trace to before the folder's period.
    known = folder.state.traces
    due = [
        folder.listed(key) for key, seen in known.items() if not (seen.finished or key in listed)
    ]
    for key, trace in listed.items():
        if key in known and not _is_due(trace, known[key], folder.has(key)):
            outcomes[key] = "unchanged" if folder.has(key) else "skipped"
        else:
            outcomes[key] = "missing"
            due.append(trace)
    for batch in batches(due):
        asked = {trace.id: trace for trace in batch}
        for fetched in client.fetch(batch):
            if fetched.id in asked:
                outcomes[fetched.id] = _store(folder, asked.pop(fetched.id), fetched)
        folder.save_now_and_then()
    return outcomes


def _is_due(trace: Listed, seen: Seen, has_file: bool) -> bool:
    if trace.version != seen.version or not (has_file or seen.is_other_work) or not seen.finished:
        return True
    return trace.version is None and seen.fetched_at - seen.changed_at < _WAIT_FOR_SPANS


def _store(folder: PullFolder, trace: Listed, fetched: Fetched) -> str:
    now, earlier, had_file = _now(), folder.state.traces.get(trace.id), folder.has(trace.id)
    keys = {**trace.keys, **fetched.keys}
    record = pulled_record(folder.origin(trace.id, keys), fetched.records, fetched.finished)
    digest = fingerprint(fetched.records)
    seen = Seen(
        version=trace.version,
        keys=keys,
        digest=digest,
        finished=fetched.finished,
        is_other_work=not had_file and is_other_work(record),
        changed_at=earlier.changed_at if earlier and earlier.digest == digest else now,
        fetched_at=now,
    )
    # A run that crashed never ends. Leaving it out for good would raise the pass rate.
    if not (seen.finished or had_file or now - seen.changed_at >= _WAIT_FOR_END):
        outcome = "running"
    elif seen.is_other_work:
        outcome = "skipped"
    elif folder.write(trace.id, record):
        outcome = "updated" if had_file else "new"
    else:
        outcome = "unchanged"
    folder.state.traces[trace.id] = seen
    return outcome
