"""Runs whose judge answers a checklist, with a confidence and root causes, as each trace says."""

from builders import call, reply, trace, user

import judgekit as jk

IDENTITY, RECEIPT = "Verifies the customer's identity", "Offers a receipt"
CHECKLIST = [IDENTITY, {"item": RECEIPT, "required": False}]


class Scripted:
    name = "scripted"

    def __init__(self, answers):
        self._answers = answers

    def judge(self, brief):
        said = dict(self._answers[brief.trace.id])
        items = [
            {"item": item, "met": met, "step": 4, "quote": "The refund is on its way"}
            for item, met in said.pop("items", {}).items()
            if met is not None
        ]
        scores = dict.fromkeys(brief.rubric.dimensions, said.pop("score", 4))
        causes = [{"step": step} for step in said.pop("causes", [])]
        return jk.Verdict(
            **{"goal_met": True} | said, scores=scores, checklist=items, root_causes=causes
        )


def item_run(answers, checklist=CHECKLIST, cases=None, **settings):
    """`answers` is by trace id. The task of "a/1" is "a", and an id with "drop" is vetoed."""
    traces = [
        trace(
            user(f"Refund order {id}."),
            call("get_order"),
            call("drop" if "drop" in id else "refund"),
            reply("The refund is on its way."),
            id=id,
            task_id=id.split("/")[0],
        )
        for id in answers
    ]
    return jk.evaluate(
        traces,
        judge=Scripted(answers),
        rubric={"dimensions": {"policy": "Follows the policy"}, "checklist": checklist},
        cases=cases,
        suite={"tools": {"forbidden": "drop"}},
        **settings,
    )


def said(identity=True, receipt=True, **more):
    return {"items": {IDENTITY: identity, RECEIPT: receipt}, **more}
