"""Pure statistics. Nothing here reads or writes."""

from judgekit.stats._corrected import corrected_rate
from judgekit.stats._intervals import clustered_mean, clustered_rate
from judgekit.stats._kappa import cohen_kappa
from judgekit.stats._trials import pass_at_k, pass_hat_k

__all__ = [
    "clustered_mean",
    "clustered_rate",
    "cohen_kappa",
    "corrected_rate",
    "pass_at_k",
    "pass_hat_k",
]
