"""Ask another judge about a trace of a finished run, showing it what the run's judge was shown."""

from dataclasses import dataclass, field

from judgekit.judges import BaseJudge
from judgekit.pipeline._judging import Graded, Grading, Judging
from judgekit.schema import Brief, Case, Finding, Grades, Result, Suite, Trace
from judgekit.store import StoredRun


@dataclass(frozen=True)
class _StoredGrading(Grading):
    """The trace is already redacted, so the rules cannot run on it again."""

    findings: list[Finding] = field(default_factory=list)

    def __call__(self, trace: Trace, case: Case) -> Graded:
        brief = Brief(
            trace=trace,
            case=case,
            rubric=self.rubric,
            findings=self.findings,
            tool_policy=self.suite.tools,
        )
        return Graded(brief, Grades(), None)


async def rejudge(run: StoredRun, trace_id: str, judge: BaseJudge, suite: Suite) -> Result:
    """The judge's own view: no rule has a say in the result."""
    stored, manifest = run[trace_id], run.manifest
    grading = _StoredGrading(suite, manifest.rubric, findings=stored.findings)
    judging = Judging(grading, judge, None, 0, manifest.repeats, skip_failed=False)
    _, result = await judging.result(run.traces[trace_id], stored.case or Case())
    return result
