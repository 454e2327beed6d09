"""`probe` and `align`, which run judges to test and improve them."""

from judgekit.tuning._align import DEFAULT_ROUNDS, align, judge_settings, require_runs_judge
from judgekit.tuning._copies import KINDS
from judgekit.tuning._probe import DEFAULT_MARK, DEFAULT_SIZE, Prober, probe

__all__ = [
    "DEFAULT_MARK",
    "DEFAULT_ROUNDS",
    "DEFAULT_SIZE",
    "KINDS",
    "Prober",
    "align",
    "judge_settings",
    "probe",
    "require_runs_judge",
]
