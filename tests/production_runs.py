"""Traces as production gives them: each its own task, with a time, a version and metadata."""

from datetime import UTC, datetime, timedelta

from gate_runs import attempt, judged

MONDAY = datetime(2026, 3, 2, 12, tzinfo=UTC)


def traffic(week, passed, of=40, calls=("get_sum",), name="", **fields):
    """The traces of a week, of which the first `passed` pass."""
    start = MONDAY + timedelta(weeks=week)
    return [
        attempt(n, passes=n < passed, calls=calls).model_copy(
            update={"id": f"{name}w{week}-{n}", "task_id": None, "started_at": start} | fields
        )
        for n in range(of)
    ]


def week(number, passed, of=40, **options):
    return judged(traffic(number, passed, of), **options)
