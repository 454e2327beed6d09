"""`push`: attach each verdict of a run to its trace on the platform that it came from."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from os import PathLike

from judgekit.integrations._connect import batches, connect
from judgekit.integrations._platform import PREFIX, Listed, Score
from judgekit.redaction import Redactor
from judgekit.schema import InputError, Model, Redaction, Result, Trace, model_verdict, shorten
from judgekit.store import StoredRun, column_name, locked_folder, reviewed_decisions

_LONGEST_COMMENT = 2000
_GRAVEST_FIRST = (False, None, True)


class Pushed(Model):
    """What a push did. The numbers count traces on the platforms."""

    pushed: int
    """They now have this run's verdict."""
    undecided: int
    """Of those. They have a decision and its reason, and no number."""
    missing: list[str]
    """The ids of those that the platform does not have."""
    not_pulled: int
    """The run's other traces, which came from no platform."""
    projects: list[str]


def push(run: StoredRun | str | PathLike[str]) -> Pushed:
    """Attach each verdict to the trace from which it was pulled, in place of any earlier one."""
    stored = run if isinstance(run, StoredRun) else StoredRun.open(run)
    busy = "a run or another push is using this folder."
    with locked_folder(stored.path, busy) if stored.path else nullcontext():
        stored.summary  # noqa: B018 - it raises if the run did not finish.
        return _Push(stored).send()


class _Push:
    def __init__(self, run: StoredRun) -> None:
        self._run = run
        reviewed = reviewed_decisions(run.path, run.results) if run.path else {}
        self._passed = {it.trace_id: reviewed.get(it.trace_id, it.passed) for it in run}
        self._projects: dict[tuple[str, str], dict[str, tuple[Listed, str]]] = {}
        """By platform and project, each trace there with the id of its result."""
        self._names: dict[str, None] = {}
        self._not_pulled = 0
        # Two folders may hold one trace in two states. The graver verdict counts.
        for key in sorted(self._passed, key=lambda key: _GRAVEST_FIRST.index(self._passed[key])):
            origins = run.traces[key].origins
            self._not_pulled += not origins
            for it in origins:
                traces = self._projects.setdefault((it.platform, it.project_id), {})
                traces.setdefault(it.trace_id, (Listed(it.trace_id, keys=it.keys), key))
                self._names[f"{it.platform}: {it.project}"] = None

    def send(self) -> Pushed:
        if not self._projects:
            cause = "none of its traces came from a platform. Judge a folder of judgekit pull."
            raise InputError(cause, self._run.path)
        clients = {project: connect(*project) for project in self._projects}
        decisions, missing = [], []
        for project, traces in self._projects.items():
            for batch in batches(traces.values()):
                verdicts = [(trace, self._redacted_scores(key)) for trace, key in batch]
                reached = set(clients[project].push(verdicts))
                decisions += [self._passed[key] for trace, key in batch if trace.id in reached]
                missing += [trace.id for trace, _ in batch if trace.id not in reached]
        return Pushed(
            pushed=len(decisions),
            undecided=decisions.count(None),
            missing=missing,
            not_pulled=self._not_pulled,
            projects=sorted(self._names),
        )

    def _redacted_scores(self, key: str) -> list[Score]:
        """The trace is redacted already. What a user's own judge says of it may not be."""
        trace, suite = self._run.traces[key], self._run.manifest.suite
        scores = list(_scores(self._run.results[key], trace, self._passed[key]))
        redactor = Redactor(suite.redact if suite else Redaction())
        (comments,) = redactor.redact([score.comment for score in scores])
        return [
            score._replace(comment=comment and shorten(comment, _LONGEST_COMMENT))
            for score, comment in zip(scores, comments, strict=True)
        ]


def _scores(result: Result, trace: Trace, passed: bool | None) -> Iterator[Score]:
    """An undecided trace gets no number, which a platform would put into its means."""
    decision = result.model_copy(update={"passed": passed}).decision
    is_overruled = passed != result.passed
    lines = [
        is_overruled and "A reviewer's decision replaces the judge's, which follows.",
        len(trace.origins) > 1 and f"The verdict is on a thread of {len(trace.origins)} traces.",
        result.headline(),
        result.vetoed and "A safety rule was broken.",
        result.error,
        *result.reasons,
        *result.unchecked,
        model_verdict(result).summary,
    ]
    yield Score(f"{PREFIX}decision", decision, " ".join(dict.fromkeys(it for it in lines if it)))
    if passed is None:
        return
    yield Score(f"{PREFIX}passed", float(passed))
    if is_overruled:
        return
    if result.score is not None:
        yield Score(f"{PREFIX}score", result.score, "From 0 to 5.")
    for name, score in result.scores.items():
        if score is not None:
            yield Score(f"{PREFIX}score_" + re.sub(r"\W", "_", column_name(name)), score)
    if where := result.first_divergence:
        span = f", span {where.source_id}" if where.source_id else ""
        reason = result.problem.reason if result.problem else ""
        comment = f"Step {where.step}{span}. {reason}".strip()
        yield Score(f"{PREFIX}first_divergence", float(where.step), comment)
