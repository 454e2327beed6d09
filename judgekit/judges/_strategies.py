"""How a model judges one trace: a verdict on each segment and then one on those, or in one call."""

from typing import Any

from judgekit.judges._answers import Answer, Conclusion, conclusion_format, segments_format
from judgekit.judges._evidence import QuoteChecker, distinct, misquotes_in
from judgekit.judges._judge import PENALTY
from judgekit.judges._prompts import Prompt, PromptWriter, span
from judgekit.judges._segmenter import MOST_SEGMENTS, SHORT_TRACE_STEPS, segment, whole_segment
from judgekit.llm import AnswerFormat, Client, ContextOverflowError, gather
from judgekit.schema import (
    Brief,
    Deduction,
    ItemVerdict,
    JudgeError,
    PendingError,
    Rubric,
    Segment,
    SegmentedVerdict,
    SegmentVerdict,
    as_text,
)

Plan = list[tuple[list[Segment], list[Prompt]]]
"""Each group of neighbouring segments, with its requests: one, unless it is read in parts."""
_LISTS = ("asked", "changed", "answered", "established", "left_open", "checklist")


class TraceJudging:
    """One trace: the segment judges in parallel, then the aggregate judge."""

    def __init__(
        self,
        brief: Brief,
        writer: PromptWriter,
        client: Client,
        extra_requests: int,
        shared_tokens: int,
    ) -> None:
        self._brief = brief
        self._writer = writer
        self._client = client
        self._extra_requests = extra_requests
        self._shared_tokens = shared_tokens
        self._quotes = QuoteChecker(brief.trace)
        self._items = [each.item for each in brief.checklist]
        self._cuts: set[str] = set()
        self._too_long: list[int] = []

    async def verdict(self, in_one_call: bool) -> SegmentedVerdict:
        """If the model finds a request too long, the trace is divided again into smaller ones."""
        while True:
            try:
                return await self._judge(in_one_call)
            except ContextOverflowError as overflow:
                try:
                    self._writer = self._writer.smaller_than(min(self._too_long))
                except JudgeError:  # no space is left for the trace
                    raise overflow from None
                self._cuts.clear()

    async def _judge(self, in_one_call: bool) -> SegmentedVerdict:
        trace, policy = self._brief.trace, self._brief.tool_policy
        if not in_one_call and len(trace.steps) > SHORT_TRACE_STEPS:
            return await self._by_segments(self._plan())
        whole = whole_segment(trace, policy)
        prompt = self._writer.for_whole(whole)
        if not prompt or prompt.cuts:
            plan = self._plan(usual_requests=1)
            if sum(len(prompts) for _, prompts in plan) > 1:
                return await self._by_segments(plan)
        if not prompt:
            raise JudgeError(
                "The trace has too many steps for one request. Use the segments strategy, "
                "or raise max_request_tokens (--max-request-tokens)."
            )
        format = conclusion_format(self._brief.rubric, len(trace.steps), self._items)
        (conclusion,) = await self._ask(format, prompt)
        own = SegmentVerdict(
            summary=conclusion.summary, deductions=conclusion.deductions, scores=conclusion.scores
        )
        whole = whole.model_copy(update={"verdict": own, "cut": bool(prompt.cuts)})
        return _final_verdict(conclusion, [], [whole], self._cuts)

    def _plan(self, usual_requests: int | None = None) -> Plan:
        """Spend the extra requests on smaller segments beside long instructions, then parts."""
        trace, policy, writer = self._brief.trace, self._brief.tool_policy, self._writer
        capacity = writer.capacity
        groups = self._sharing(segment(trace, policy, capacity), capacity)
        most = (usual_requests or _requests_for(groups)) + self._extra_requests
        if (smaller := writer.capacity_with_full_instructions) < capacity:
            more_groups = self._sharing(segment(trace, policy, smaller), smaller)
            if _requests_for(more_groups) <= most:
                capacity, groups = smaller, more_groups
        spare = most - _requests_for(groups)
        plan = []
        for group in groups if spare >= 0 else ():
            prompts = writer.for_segments(group, capacity, 1 + spare)
            spare -= len(prompts) - 1
            plan.append((group, prompts))
        return plan

    def _sharing(self, segments: list[Segment], capacity: int) -> list[list[Segment]]:
        """Neighbours share a request while together they are short enough to be read well."""
        groups: list[list[Segment]] = []
        limit, size = min(self._shared_tokens, capacity), 0
        for own in segments:
            tokens = self._writer.tokens_of(own)
            if not groups or size + tokens > limit or len(groups[-1]) == MOST_SEGMENTS:
                groups.append([])
                size = 0
            groups[-1].append(own)
            size += tokens
        return groups

    async def _by_segments(self, plan: Plan) -> SegmentedVerdict:
        judged = await gather(self._judge_group(group, prompts) for group, prompts in plan)
        inputs = segments = [own for group in judged for own in group]
        deductions = _deductions_of(segments)
        while len(inputs) > MOST_SEGMENTS:
            inputs = await gather(map(self._merge, _even_groups(inputs)))
            deductions += _deductions_of(inputs)
        # That something never happened shows only across the parts of a trace.
        settled = {each.item for each in _items_of(segments)}
        is_whole = plan[0][1][0].is_whole
        open_items = [] if is_whole else [item for item in self._items if item not in settled]
        steps = len(self._brief.trace.steps)
        (conclusion,) = await self._ask(
            conclusion_format(self._brief.rubric, steps, open_items, is_aggregate=True),
            self._writer.for_aggregate(inputs, is_final=True, items=open_items),
        )
        return _final_verdict(conclusion, deductions, segments, self._cuts)

    async def _judge_group(self, group: list[Segment], prompts: list[Prompt]) -> list[Segment]:
        rubric = self._brief.rubric
        format = segments_format(rubric, len(group), self._items, prompts[0].is_whole)
        parts = await gather(self._ask(format, prompt) for prompt in prompts)
        verdicts = _by_step([_joined(each) for each in zip(*parts, strict=True)], group)
        is_cut = any(prompt.cuts for prompt in prompts)
        return [
            own.model_copy(update={"verdict": _scored(verdict, rubric), "cut": is_cut})
            for own, verdict in zip(group, verdicts, strict=True)
        ]

    async def _merge(self, group: list[Segment]) -> Segment:
        """One verdict for several neighbours. Their deductions are carried on by code."""
        prompt = self._writer.for_aggregate(group, is_final=False)
        (verdict,) = await self._ask(segments_format(self._brief.rubric, 1), prompt)
        update = {"deductions": distinct(_deductions_of(group) + verdict.deductions)}
        return span(group).model_copy(update={"verdict": verdict.model_copy(update=update)})

    async def _ask(self, format: AnswerFormat[Answer], prompt: Prompt) -> list[Any]:
        """Misquotes are asked about once more. If that fails they stand, marked unverified."""

        async def ask(follow_up: Any = (), fallback: str | None = None) -> tuple[list[Any], str]:
            answer = await self._client.ask(
                [*prompt.messages, *follow_up],
                format,
                shared_length=prompt.shared_length,
                repeat=self._brief.repeat,
                ask_again=self._writer.after_invalid,
                fallback=fallback,
            )
            return list(map(self._quotes.checked, answer.verdicts)), as_text(answer.given)

        self._cuts.update(prompt.cuts)
        try:
            verdicts, said = await ask()
        except ContextOverflowError:
            self._too_long.append(prompt.tokens)
            raise
        if not (misquotes := [quote for each in verdicts for quote in misquotes_in(each)]):
            return verdicts
        try:
            again, _ = await ask(self._writer.after_misquotes(said, misquotes), said)
        except PendingError:
            raise
        except JudgeError:
            return verdicts
        return _with_proven_faults(again, verdicts)


def _with_proven_faults(again: list[Any], first: list[Any]) -> list[Any]:
    """An answer that was only to correct quotes cannot withdraw what had failed the trace."""

    def critical(verdict: Any) -> list[Deduction]:
        return [d for d in verdict.deductions if d.verified and d.severity == "critical"]

    def unmet(verdict: Any) -> list[ItemVerdict]:
        return [each for each in verdict.checklist if each.verified and not each.met]

    steps = {each.step for verdict in again for each in critical(verdict)}
    items = {each.item for verdict in again for each in unmet(verdict)}
    return [
        new.model_copy(
            update={
                "deductions": new.deductions + [d for d in critical(old) if d.step not in steps],
                "checklist": new.checklist + [i for i in unmet(old) if i.item not in items],
            }
        )
        for new, old in zip(again, first, strict=True)
    ]


def _requests_for(groups: list[list[Segment]]) -> int:
    """The segment judges, any merges, and the aggregate judge."""
    requests, verdicts = len(groups), sum(map(len, groups))
    while (verdicts := -(-verdicts // MOST_SEGMENTS)) > 1:
        requests += verdicts
    return requests + 1


def _joined(parts: tuple[SegmentVerdict, ...]) -> SegmentVerdict:
    """Of a segment that was read in parts: all that they found."""
    if len(parts) == 1:
        return parts[0]
    lists: dict[str, Any] = {
        name: list(dict.fromkeys(item for part in parts for item in getattr(part, name)))
        for name in _LISTS
    }
    return SegmentVerdict(
        summary=" ".join(dict.fromkeys(part.summary for part in parts)),
        deductions=distinct([found for part in parts for found in part.deductions]),
        **lists,
    )


def _by_step(verdicts: list[SegmentVerdict], group: list[Segment]) -> list[SegmentVerdict]:
    """Each deduction and checklist item with the segment that holds its step, if one does."""
    updates: list[dict[str, list[Any]]] = [{"deductions": [], "checklist": []} for _ in group]
    for given_at, verdict in enumerate(verdicts):
        for name in ("deductions", "checklist"):
            for each in getattr(verdict, name):
                at = next((n for n, own in enumerate(group) if each.step in own), given_at)
                updates[at][name].append(each)
    return [each.model_copy(update=update) for each, update in zip(verdicts, updates, strict=True)]


def _scored(verdict: SegmentVerdict, rubric: Rubric) -> SegmentVerdict:
    """As `RulesJudge` counts. A segment without a deduction says nothing about the outcome."""
    scores: dict[str, float | None] = {}
    for name, dimension in rubric.dimensions.items():
        lost = sum(PENALTY[d.severity] for d in verdict.deductions if d.dimension == name)
        scores[name] = None if dimension.outcome and not lost else max(0.0, 5.0 - lost)
    return verdict.model_copy(update={"scores": scores})


def _final_verdict(
    conclusion: Conclusion, earlier: list[Deduction], segments: list[Segment], cuts: set[str]
) -> SegmentedVerdict:
    deductions = [
        each.model_copy(
            update={
                "repaired": each.step in conclusion.repaired_steps,
                "explained": each.severity == "critical"
                and each.step in conclusion.explained_steps,
            }
        )
        for each in distinct(earlier + conclusion.deductions)
    ]
    return SegmentedVerdict(
        **conclusion.model_dump(
            exclude={"deductions", "checklist", "repaired_steps", "explained_steps"}
        ),
        deductions=deductions,
        checklist=_items_of(segments) + conclusion.checklist,
        segments=segments,
        cuts=sorted(cuts),
    )


def _deductions_of(segments: list[Segment]) -> list[Deduction]:
    return [found for each in segments if each.verdict for found in each.verdict.deductions]


def _items_of(segments: list[Segment]) -> list[ItemVerdict]:
    return [item for each in segments if each.verdict for item in each.verdict.checklist]


def _even_groups(segments: list[Segment]) -> list[list[Segment]]:
    """Neighbours in even groups of at most five."""
    total, count = len(segments), -(-len(segments) // MOST_SEGMENTS)
    return [segments[total * i // count : total * (i + 1) // count] for i in range(count)]
