"""`evaluate`, and the decision on each trace."""

from judgekit.judges import as_judge
from judgekit.pipeline._evaluate import (
    aevaluate,
    aevaluate_trace,
    batch_round,
    dry_run,
    evaluate,
    evaluate_trace,
    run_blocking,
)
from judgekit.pipeline._rejudge import rejudge
from judgekit.pipeline._run import Run, load_run, package_version
from judgekit.pipeline._suite_judges import judge_for
from judgekit.pipeline._trend import Trend, trend

__all__ = [
    "Run",
    "Trend",
    "aevaluate",
    "aevaluate_trace",
    "as_judge",
    "batch_round",
    "dry_run",
    "evaluate",
    "evaluate_trace",
    "judge_for",
    "load_run",
    "package_version",
    "rejudge",
    "run_blocking",
    "trend",
]
