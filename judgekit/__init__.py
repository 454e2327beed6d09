"""Judge how AI agents do their work, with evidence, and learn how far to trust the judge."""

from judgekit import integrations
from judgekit.agreement import calibrate, crosscheck
from judgekit.analysis import compare, save_baseline
from judgekit.formats import load_traces
from judgekit.judges import DemoJudge, Judge, LLMJudge, RulesJudge
from judgekit.pipeline import (
    Run,
    Trend,
    aevaluate,
    aevaluate_trace,
    dry_run,
    evaluate,
    evaluate_trace,
    load_run,
    trend,
)
from judgekit.pipeline import package_version as _package_version
from judgekit.recording import BlockedCallError, LeftRecordingError, Recorder, Replay, tool
from judgekit.review import Review
from judgekit.schema import (
    Alignment,
    Brief,
    Calibration,
    Case,
    Comparison,
    Crosscheck,
    Deduction,
    Finding,
    InputError,
    JudgeError,
    JudgekitError,
    Probe,
    ProviderError,
    Result,
    Rubric,
    Segment,
    Spend,
    Step,
    Suite,
    Summary,
    Trace,
    Verdict,
)
from judgekit.tuning import align, probe

__version__ = _package_version()

__all__ = [
    "Alignment",
    "BlockedCallError",
    "Brief",
    "Calibration",
    "Case",
    "Comparison",
    "Crosscheck",
    "Deduction",
    "DemoJudge",
    "Finding",
    "InputError",
    "Judge",
    "JudgeError",
    "JudgekitError",
    "LLMJudge",
    "LeftRecordingError",
    "Probe",
    "ProviderError",
    "Recorder",
    "Replay",
    "Result",
    "Review",
    "Rubric",
    "RulesJudge",
    "Run",
    "Segment",
    "Spend",
    "Step",
    "Suite",
    "Summary",
    "Trace",
    "Trend",
    "Verdict",
    "aevaluate",
    "aevaluate_trace",
    "align",
    "calibrate",
    "compare",
    "crosscheck",
    "dry_run",
    "evaluate",
    "evaluate_trace",
    "integrations",
    "load_run",
    "load_traces",
    "probe",
    "save_baseline",
    "tool",
    "trend",
]
