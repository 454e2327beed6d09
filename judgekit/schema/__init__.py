"""judgekit's data and error types. Nothing here reads or writes."""

from judgekit.schema._agreement import (
    KAPPA_MARK,
    Calibration,
    Crosscheck,
    Dispute,
    views_apart,
)
from judgekit.schema._base import Model, UnknownKeyError, describe_invalid, fingerprint, matches_any
from judgekit.schema._baseline import Acceptance, Baseline, BaselineTask
from judgekit.schema._case import ANSWER_KEY, Case, has_answer_key, in_tier, overlaid
from judgekit.schema._comparison import (
    Comparison,
    Flip,
    GateVerdict,
    MetricChange,
    Remark,
    Violation,
)
from judgekit.schema._errors import (
    InputError,
    JudgeError,
    JudgekitError,
    PendingError,
    ProviderError,
    located,
    require_at_least,
    require_one_of,
    suggestion,
)
from judgekit.schema._field_agreement import (
    FieldAgreement,
    FieldCalibration,
    FieldCrosscheck,
    Kappa,
)
from judgekit.schema._finding import Bucket, Finding, FixTarget, Grader, Grades, Severity
from judgekit.schema._label import NONE, RESULT_FIELDS, FieldKind, Label, LabelValue, label_text
from judgekit.schema._redaction import Redaction
from judgekit.schema._result import (
    RULES_JUDGE,
    Divergence,
    Problem,
    Quadrant,
    Repeats,
    Result,
    advice,
    model_verdict,
)
from judgekit.schema._rubric import Rubric
from judgekit.schema._rules import METRICS, SHARE_METRICS, Call, Rules
from judgekit.schema._run import Estimate, Manifest, Spend
from judgekit.schema._secrets import CREDENTIAL, CREDENTIAL_MARKS, PLACEHOLDER
from judgekit.schema._suite import Suite, ToolPolicy
from judgekit.schema._summary import ProblemCluster, Summary, Trials
from judgekit.schema._trace import Agent, Notice, Stage, Step, Tool, Trace, Usage
from judgekit.schema._trust import Trust
from judgekit.schema._verdict import (
    Brief,
    Deduction,
    Evidence,
    Segment,
    SegmentedVerdict,
    SegmentVerdict,
    Verdict,
)
from judgekit.schema._words import as_text, count, shorten, some

__all__ = [
    "ANSWER_KEY",
    "CREDENTIAL",
    "CREDENTIAL_MARKS",
    "KAPPA_MARK",
    "METRICS",
    "NONE",
    "PLACEHOLDER",
    "RESULT_FIELDS",
    "RULES_JUDGE",
    "SHARE_METRICS",
    "Acceptance",
    "Agent",
    "Baseline",
    "BaselineTask",
    "Brief",
    "Bucket",
    "Calibration",
    "Call",
    "Case",
    "Comparison",
    "Crosscheck",
    "Deduction",
    "Dispute",
    "Divergence",
    "Estimate",
    "Evidence",
    "FieldAgreement",
    "FieldCalibration",
    "FieldCrosscheck",
    "FieldKind",
    "Finding",
    "FixTarget",
    "Flip",
    "GateVerdict",
    "Grader",
    "Grades",
    "InputError",
    "JudgeError",
    "JudgekitError",
    "Kappa",
    "Label",
    "LabelValue",
    "Manifest",
    "MetricChange",
    "Model",
    "Notice",
    "PendingError",
    "Problem",
    "ProblemCluster",
    "ProviderError",
    "Quadrant",
    "Redaction",
    "Remark",
    "Repeats",
    "Result",
    "Rubric",
    "Rules",
    "Segment",
    "SegmentVerdict",
    "SegmentedVerdict",
    "Severity",
    "Spend",
    "Stage",
    "Step",
    "Suite",
    "Summary",
    "Tool",
    "ToolPolicy",
    "Trace",
    "Trials",
    "Trust",
    "UnknownKeyError",
    "Usage",
    "Verdict",
    "Violation",
    "advice",
    "as_text",
    "count",
    "describe_invalid",
    "fingerprint",
    "has_answer_key",
    "in_tier",
    "label_text",
    "located",
    "matches_any",
    "model_verdict",
    "overlaid",
    "require_at_least",
    "require_one_of",
    "shorten",
    "some",
    "suggestion",
    "views_apart",
]
