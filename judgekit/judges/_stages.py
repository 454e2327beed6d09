"""The stage of work that each step belongs to."""

from judgekit.schema import Stage, Step, ToolPolicy, Trace

_STAGE_OF_KIND: dict[str, Stage] = {"plan": "plan", "state_change": "act", "checkpoint": "verify"}


def stages_of(trace: Trace, policy: ToolPolicy) -> list[Stage]:
    """One stage a step. A user's turn or a thought belongs to the work that it leads to."""
    own: list[Stage | None] = []
    recovering = has_acted = False
    for step in trace.steps:
        if step.kind == "user":
            recovering = has_acted = False
        stage = step.stage or _STAGE_OF_KIND.get(step.kind)
        if step.kind == "tool_call":
            acts = policy.changes_state(step.tool or "")
            looks: Stage = "verify" if has_acted else "gather"
            stage = "recover" if recovering else stage or ("act" if acts else looks)
            recovering = step.error is not None
            has_acted = has_acted or (acts and step.succeeded)
        elif step.kind == "reply" and stage is None:
            asks = _asks_user(step, trace.step(step.index + 1))
            stage = "gather" if asks and not has_acted else "answer"
        own.append(stage)

    following: Stage = next((stage for stage in reversed(own) if stage), "plan")
    stages: list[Stage] = []
    for stage in reversed(own):
        following = stage or following
        stages.append(following)
    return stages[::-1]


def _asks_user(reply: Step, following: Step | None) -> bool:
    is_question = any(mark in (reply.text or "") for mark in "?？")
    return is_question and following is not None and following.kind == "user"
