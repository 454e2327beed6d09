"""Runs for the gate, judged by the real rules, in which a test says which trials pass."""

from builders import call, reply, trace, user

import judgekit as jk

SUITE = {"tools": {"forbidden": ["drop_*"]}}
CASE = {"expected_answer": "4", "reference": [{"tool": "get_sum"}]}


def attempt(task, trial=0, passes=True, calls=("get_sum",), **case):
    steps = [call(tool, "PRIVATE result", note=f"PRIVATE {n}") for n, tool in enumerate(calls)]
    return trace(
        user("PRIVATE question: 2 + 2?"),
        *steps,
        reply("4" if passes else "5"),
        id=f"{task}-{trial}",
        task_id=str(task),
        trial=trial,
        case=CASE | case,
    )


def attempts(passes, trials=1, **each):
    """`passes` has a digit for each task: how many of its trials pass."""
    return [
        attempt(task, trial, trial < int(passed), **each)
        for task, passed in enumerate(passes)
        for trial in range(trials)
    ]


def judged(traces, **options):
    return jk.evaluate(traces, **{"suite": SUITE, **options})


def run_of(passes, trials=1, **options):
    return judged(attempts(passes, trials), **options)


class Scorer:
    """A judge that gives each trace one score. It fails on the traces in `fails_on`."""

    name = "scorer"

    def __init__(self, score=4, fails_on=(), **settings):
        self.score, self.fails_on, self.settings = score, fails_on, settings

    async def judge(self, brief):
        if brief.trace.id in self.fails_on:
            raise jk.JudgeError("No answer.")
        return jk.Verdict(
            summary="Fine.", scores=dict.fromkeys(brief.rubric.dimensions, self.score)
        )
