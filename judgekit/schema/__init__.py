"""judgekit's data and error types. Nothing here reads or writes."""

from judgekit.schema._base import (
    SCHEMA_VERSION,
    Model,
    UnknownKeyError,
    as_text,
    describe_invalid,
    matches_any,
    shorten,
)
from judgekit.schema._case import Call, Case
from judgekit.schema._errors import InputError, JudgeError, JudgekitError, ProviderError, suggestion
from judgekit.schema._finding import Bucket, Finding, FixTarget, Grades, Severity
from judgekit.schema._result import RULES_JUDGE, Divergence, Result
from judgekit.schema._rubric import Dimension, Rubric
from judgekit.schema._suite import Suite, ToolPolicy
from judgekit.schema._trace import Agent, Notice, Stage, Step, StepKind, Tool, Trace, Usage
from judgekit.schema._verdict import (
    Brief,
    Deduction,
    Evidence,
    Note,
    Segment,
    SegmentedVerdict,
    SegmentVerdict,
    Verdict,
)

__all__ = [
    "RULES_JUDGE",
    "SCHEMA_VERSION",
    "Agent",
    "Brief",
    "Bucket",
    "Call",
    "Case",
    "Deduction",
    "Dimension",
    "Divergence",
    "Evidence",
    "Finding",
    "FixTarget",
    "Grades",
    "InputError",
    "JudgeError",
    "JudgekitError",
    "Model",
    "Note",
    "Notice",
    "ProviderError",
    "Result",
    "Rubric",
    "Segment",
    "SegmentVerdict",
    "SegmentedVerdict",
    "Severity",
    "Stage",
    "Step",
    "StepKind",
    "Suite",
    "Tool",
    "ToolPolicy",
    "Trace",
    "UnknownKeyError",
    "Usage",
    "Verdict",
    "as_text",
    "describe_invalid",
    "matches_any",
    "shorten",
    "suggestion",
]
