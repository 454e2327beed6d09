"""Pure statistics. Nothing here reads or writes."""

from judgekit.stats._corrected import corrected_rate
from judgekit.stats._intervals import clustered_mean, clustered_rate
from judgekit.stats._kappa import cohen_kappa
from judgekit.stats._paired import (
    change_interval,
    detectable_change,
    fewest_tasks,
    paired_test,
    within_task_test,
)
from judgekit.stats._trials import pass_at_k, pass_hat_k

__all__ = [
    "change_interval",
    "clustered_mean",
    "clustered_rate",
    "cohen_kappa",
    "corrected_rate",
    "detectable_change",
    "fewest_tasks",
    "paired_test",
    "pass_at_k",
    "pass_hat_k",
    "within_task_test",
]
