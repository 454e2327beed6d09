"""Pure statistics. Nothing here reads or writes."""

from judgekit.stats._agreement import cohen_kappa, corrected_rate, kappa_difference
from judgekit.stats._paired import (
    change_interval,
    detectable_change,
    fewest_tasks,
    paired_test,
    within_task_test,
)
from judgekit.stats._rates import clustered_mean, clustered_rate, pass_at_k, pass_hat_k
from judgekit.stats._unpaired import (
    Difference,
    detectable_fall,
    holm,
    mean_difference,
    pooled_mean,
    rate_difference,
)

__all__ = [
    "Difference",
    "change_interval",
    "clustered_mean",
    "clustered_rate",
    "cohen_kappa",
    "corrected_rate",
    "detectable_change",
    "detectable_fall",
    "fewest_tasks",
    "holm",
    "kappa_difference",
    "mean_difference",
    "paired_test",
    "pass_at_k",
    "pass_hat_k",
    "pooled_mean",
    "rate_difference",
    "within_task_test",
]
