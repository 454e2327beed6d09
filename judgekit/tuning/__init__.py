"""`probe` and `align`, which run judges to test and improve them."""

from judgekit.tuning._copies import KINDS
from judgekit.tuning._probe import DEFAULT_MARK, DEFAULT_SAMPLE, Prober, probe

__all__ = ["DEFAULT_MARK", "DEFAULT_SAMPLE", "KINDS", "Prober", "probe"]
