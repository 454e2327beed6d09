"""Cut a trace into stage segments. It calls no model, and always gives the same cut."""

from bisect import bisect_right
from collections import Counter
from itertools import accumulate, pairwise

from judgekit.judges._excerpts import DEFAULT_REQUEST_TOKENS, SEGMENT_SHARE, step_tokens
from judgekit.schema import Segment, Stage, Step, ToolPolicy, Trace
from judgekit.shell import Event, History, is_housekeeping

SHORT_TRACE_STEPS = 5
FEWEST_SEGMENTS, MOST_SEGMENTS = 3, 5
DEFAULT_CAPACITY = int(DEFAULT_REQUEST_TOKENS * SEGMENT_SHARE)

_STAGE_OF_KIND: dict[str, Stage] = {"plan": "plan", "state_change": "act", "checkpoint": "verify"}
_CANDIDATE_CUTS = 24
_IMBALANCE_COST = 14
# Each segment costs a request, so one more has to buy a clear stage change and better balance.
_SEGMENT_COST = 2.8
# It also repeats the rubric and the instructions, which a few short steps do not repay.
_TOKENS_THAT_EARN_A_SEGMENT = 1500


def segment(trace: Trace, policy: ToolPolicy, capacity: int = DEFAULT_CAPACITY) -> list[Segment]:
    """Three to five segments of at most `capacity` tokens; more only where five cannot hold it."""
    count = len(trace.steps)
    if count <= SHORT_TRACE_STEPS:
        return [whole_segment(trace, policy)]
    stages = _stages_of(trace, policy)
    # A cut is a position: the number of steps before it.
    strengths = [0.0, *(_strength(a, b, stages) for a, b in pairwise(trace.steps)), 0.0]
    offsets = [0, *accumulate(min(step_tokens(step), capacity) for step in trace.steps)]
    fullest = _fill(offsets, strengths, capacity, slack=0)
    if len(fullest) - 1 > MOST_SEGMENTS:
        cuts = _fill(offsets, strengths, capacity, slack=0.3)
    else:
        cuts = _best_cuts(offsets, strengths, capacity, fullest)
    return [_named(trace, stages, start, end) for start, end in pairwise(cuts)]


def whole_segment(trace: Trace, policy: ToolPolicy) -> Segment:
    return _named(trace, _stages_of(trace, policy), 0, len(trace.steps))


def _stages_of(trace: Trace, policy: ToolPolicy) -> list[Stage]:
    """One stage a step. A user's turn or a thought belongs to the work that it leads to."""
    own: list[Stage | None] = []
    recovering = has_acted = False
    history = History(trace.calls)
    for step in trace.steps:
        if step.kind == "user":
            recovering = has_acted = False
        stage = step.stage or _STAGE_OF_KIND.get(step.kind)
        if step.kind == "tool_call" and history.is_code_work:
            event = history.events.get(step.index)
            stage = _stage_of_code_work(event, has_acted) if event else stage
            has_acted = has_acted or stage == "edit"
        elif step.kind == "tool_call":
            acts = policy.call_changes_state(step)
            looks: Stage = "verify" if has_acted else "gather"
            stage = "recover" if recovering else stage or ("act" if acts else looks)
            recovering = step.error is not None
            has_acted = has_acted or (acts and step.succeeded)
        elif step.kind == "reply" and stage is None:
            asks = _asks_user(step, trace.step(step.index + 1))
            stage = "gather" if asks and not has_acted else "answer"
        own.append(stage)

    if history.is_code_work:
        _close_code_work(trace, own)
    following: Stage = next((stage for stage in reversed(own) if stage), "plan")
    stages: list[Stage] = []
    for stage in reversed(own):
        following = stage or following
        stages.append(following)
    return stages[::-1]


def _stage_of_code_work(event: Event, has_edited: bool) -> Stage | None:
    """`None` for a call that belongs to the work that it leads to, as an install does."""
    if event.lasting:
        return "edit"
    runs_program = event.kind == "other" and not all(map(is_housekeeping, event.work.commands))
    if event.kind == "test" or event.work.runs_code or runs_program:
        return "verify" if has_edited else "reproduce"
    return "explore" if event.kind == "read" and not has_edited else None


def _close_code_work(trace: Trace, own: list[Stage | None]) -> None:
    """A last look at the diff, or tidying up, leads to no other work. It ends the checking."""
    last = max((n for n, stage in enumerate(own) if stage and trace.steps[n].tool), default=0)
    for call in trace.calls:
        if call.index > last + 1:
            own[call.index - 1] = "verify" if "edit" in own else own[last]


def _asks_user(reply: Step, following: Step | None) -> bool:
    is_question = any(mark in (reply.text or "") for mark in "?？")
    return is_question and following is not None and following.kind == "user"


def _strength(before: Step, after: Step, stages: list[Stage]) -> float:
    """How natural a cut between two neighbouring steps is."""
    one_message = before.source_id is not None and before.source_id == after.source_id
    if (
        one_message
        or before.kind == "user"
        or (before.kind, after.kind) == ("thought", "tool_call")
    ):
        return -1
    hand_off = bool(before.agent and after.agent and before.agent != after.agent)
    stage_changes = stages[before.index - 1] != stages[after.index - 1]
    return 1.25 * stage_changes + (after.kind == "user" or hand_off)


def _fill(offsets: list[int], strengths: list[float], capacity: int, slack: float) -> list[int]:
    """Fill one segment after another, ending each at the best cut in its last `slack`."""
    cuts, count = [0], len(offsets) - 1
    while cuts[-1] < count:
        start = cuts[-1]
        latest = bisect_right(offsets, offsets[start] + capacity) - 1
        earliest = latest if latest == count else latest - int((latest - start) * slack)
        cuts.append(max(range(earliest, latest + 1), key=lambda cut: (strengths[cut], cut)))
    return cuts


def _best_cuts(
    offsets: list[int], strengths: list[float], capacity: int, feasible: list[int]
) -> list[int]:
    """The cuts with the most strength and the least imbalance, by dynamic programming."""
    count = len(offsets) - 1
    bins = min(_CANDIDATE_CUTS, count - 1)
    edges = [1 + (count - 1) * number // bins for number in range(bins + 1)]
    strongest = (max(range(a, b), key=strengths.__getitem__) for a, b in pairwise(edges))
    candidates = sorted({*feasible, *strongest})
    # Balance is measured half in steps and half in tokens.
    place = {cut: (cut / count + offsets[cut] / offsets[-1]) / 2 for cut in candidates}

    def extended(path: tuple[float, list[int]], end: int) -> tuple[float, list[int]]:
        value, cuts = path
        imbalance = _IMBALANCE_COST * (place[end] - place[cuts[-1]]) ** 2
        return value + strengths[end] - imbalance - _SEGMENT_COST, [*cuts, end]

    paths = {0: (0.0, [0])}
    complete = []
    earned = max(FEWEST_SEGMENTS, len(feasible) - 1, offsets[-1] // _TOKENS_THAT_EARN_A_SEGMENT)
    most = min(earned, MOST_SEGMENTS)
    for segments in range(1, most + 1):
        options = {
            end: [
                extended(path, end)
                for start, path in paths.items()
                if start < end and offsets[end] - offsets[start] <= capacity
            ]
            for end in (candidates if segments < most else [count])
        }
        paths = {end: max(ways) for end, ways in options.items() if ways}
        if segments >= FEWEST_SEGMENTS and count in paths:
            complete.append(paths[count])
    return max(complete)[1]


def _named(trace: Trace, stages: list[Stage], start: int, end: int) -> Segment:
    """A segment, named for its main stage. Actions and recoveries weigh most."""
    votes: Counter[Stage] = Counter()
    for step, stage in zip(trace.steps[start:end], stages[start:end], strict=True):
        is_call = step.kind == "tool_call"
        votes[stage] += 1 + is_call + 3 * (is_call and stage in ("act", "recover", "edit"))
    if "edit" in votes and "edit" not in stages[:start]:
        votes["edit"] += votes.total()  # Where the code first changes, however briefly.
    if end == len(stages) and stages[-1] == "answer":
        votes["answer"] += 2
    return Segment(stage=votes.most_common(1)[0][0], first_step=start + 1, last_step=end)
