"""One verdict from several of the same judge on the same trace."""

from collections import Counter
from statistics import median

from judgekit.schema import Repeats, Result, Verdict


def median_verdict(verdicts: list[Verdict], results: list[Result]) -> Verdict:
    """Median scores and the majority's view of the goal, with the most typical repeat's evidence.

    `results` are what each verdict would give alone.
    """
    scores = {name: _median([r.scores[name] for r in results]) for name in results[0].scores}
    goals = Counter(verdict.goal_met for verdict in verdicts)
    processes = Counter(result.process_passed for result in results)

    def distance(place: int) -> tuple[int, int, float]:
        result = results[place]
        apart = sum(abs((result.scores[name] or 0) - (scores[name] or 0)) for name in scores)
        return -processes[result.process_passed], -goals[verdicts[place].goal_met], apart

    (goal_met, votes), *others = goals.most_common()
    is_tie = bool(others) and others[0][1] == votes
    typical = verdicts[min(range(len(verdicts)), key=distance)]
    return typical.model_copy(update={"scores": scores, "goal_met": None if is_tie else goal_met})


def spread_of(results: list[Result]) -> Repeats:
    columns = {"score": [result.score for result in results]}
    columns |= {name: [result.scores[name] for result in results] for name in results[0].scores}
    given = {name: [s for s in scores if s is not None] for name, scores in columns.items()}
    decisions = {
        (result.passed, result.judge_process_passed, result.verdict and result.verdict.goal_met)
        for result in results
    }
    return Repeats(
        scores=columns["score"],
        spread={name: max(scores) - min(scores) for name, scores in given.items() if scores},
        decisions_differ=len(decisions) > 1,
    )


def _median(scores: list[float | None]) -> float | None:
    """`None` where most repeats found that the dimension does not apply."""
    given = [score for score in scores if score is not None]
    return median(given) if 2 * len(given) >= len(scores) else None
