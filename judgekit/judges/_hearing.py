"""One trace before a model: the segment judges in parallel, then the aggregate judge."""

from dataclasses import replace
from typing import Any, TypeVar

from judgekit.judges._evidence import QUOTING_FIELDS, QuoteChecker, distinct, misquotes_in
from judgekit.judges._requests import Draft, RequestWriter
from judgekit.judges._segmenter import MOST_SEGMENTS, SHORT_TRACE_STEPS, segment, whole_segment
from judgekit.judges._together import together
from judgekit.judges._wire import Conclusion, Form, conclusion_form, segment_form
from judgekit.llm import Client, ContextOverflowError, Question, Request
from judgekit.schema import (
    Brief,
    Deduction,
    JudgeError,
    PendingError,
    Segment,
    SegmentedVerdict,
    SegmentVerdict,
    as_text,
)

V = TypeVar("V", Conclusion, SegmentVerdict)
Plan = list[tuple[Segment, list[Draft]]]
"""Each segment with its requests."""
_SET_BY_CODE = {"__all__": {"verified", "repaired"}}


class Hearing:
    def __init__(
        self, brief: Brief, writer: RequestWriter, client: Client, extra_requests: int
    ) -> None:
        self._brief = brief
        self._writer = writer
        self._client = client
        self._extra_requests = extra_requests
        self._quotes = QuoteChecker(brief.trace)
        self._segment_form = segment_form(brief.rubric)
        self._conclusion_form = conclusion_form(brief.rubric, len(brief.trace.steps))
        self._cuts: set[str] = set()
        self._too_long: list[int] = []

    async def verdict(self, in_one_call: bool) -> SegmentedVerdict:
        """If the model finds a request too long, the trace is divided again into smaller ones."""
        while True:
            try:
                return await self._verdict(in_one_call)
            except ContextOverflowError as overflow:
                try:
                    self._writer = self._writer.smaller_than(min(self._too_long))
                except JudgeError:  # no room is left for the trace
                    raise overflow from None
                self._cuts.clear()

    async def _verdict(self, in_one_call: bool) -> SegmentedVerdict:
        trace, policy = self._brief.trace, self._brief.tool_policy
        if not in_one_call and len(trace.steps) > SHORT_TRACE_STEPS:
            return await self._by_segments(self._plan())
        whole = whole_segment(trace, policy)
        draft = self._writer.for_whole(whole)
        if not draft or draft.cuts:
            plan = self._plan(usual_requests=1)
            if sum(len(drafts) for _, drafts in plan) > 1:
                return await self._by_segments(plan)
        if not draft:
            raise JudgeError(
                "The trace has too many steps for one request. Use the segments strategy, "
                "or raise max_request_tokens (--max-request-tokens)."
            )
        conclusion = await self._ask(self._conclusion_form, draft)
        own = SegmentVerdict(
            summary=conclusion.summary, deductions=conclusion.deductions, scores=conclusion.scores
        )
        whole = whole.model_copy(update={"verdict": own, "cut": bool(draft.cuts)})
        return _verdict(conclusion, [], [whole], self._cuts)

    def _plan(self, usual_requests: int | None = None) -> Plan:
        """Spend the extra requests on smaller segments beside a long setting, then on parts."""
        trace, policy, writer = self._brief.trace, self._brief.tool_policy, self._writer
        capacity = writer.capacity
        segments = segment(trace, policy, capacity)
        most = (usual_requests or _requests_for(len(segments))) + self._extra_requests
        if (smaller := writer.capacity_beside_setting) < capacity:
            more_segments = segment(trace, policy, smaller)
            if _requests_for(len(more_segments)) <= most:
                capacity, segments = smaller, more_segments
        spare = most - _requests_for(len(segments))
        plan = []
        for own in segments if spare >= 0 else ():
            drafts = writer.for_segment(own, capacity, 1 + spare)
            spare -= len(drafts) - 1
            plan.append((own, drafts))
        return plan

    async def _by_segments(self, plan: Plan) -> SegmentedVerdict:
        segments = await together(self._judged(own, drafts) for own, drafts in plan)
        deductions = _deductions_of(segments)
        stretches = segments
        while len(stretches) > MOST_SEGMENTS:
            stretches = await together(map(self._merge, _groups(stretches)))
            deductions += _deductions_of(stretches)
        draft = self._writer.for_aggregate(stretches, is_final=True)
        conclusion = await self._ask(self._conclusion_form, draft)
        return _verdict(conclusion, deductions, segments, self._cuts)

    async def _judged(self, own: Segment, drafts: list[Draft]) -> Segment:
        verdicts = await together(self._ask(self._segment_form, draft) for draft in drafts)
        is_cut = any(draft.cuts for draft in drafts)
        return own.model_copy(update={"verdict": _joined(verdicts), "cut": is_cut})

    async def _merge(self, group: list[Segment]) -> Segment:
        """One verdict for several neighbours. Their deductions are carried on by code."""
        stretch = group[0].model_copy(update={"last_step": group[-1].last_step})
        merged = await self._judged(stretch, [self._writer.for_aggregate(group, is_final=False)])
        assert merged.verdict
        update = {"deductions": distinct(_deductions_of([*group, merged]))}
        return merged.model_copy(update={"verdict": merged.verdict.model_copy(update=update)})

    async def _ask(self, form: Form[V], draft: Draft) -> V:
        """Misquotes are asked about once more. If that fails they stand, marked unverified."""
        writer, repeat = self._writer, self._brief.repeat
        request = Request(draft.messages, form.name, form.schema, draft.shared_length, repeat)
        question = Question(request, form.read, writer.after_invalid, form.stand_in)
        self._cuts.update(draft.cuts)
        try:
            answer = self._quotes.checked(await self._client.ask(question))
        except ContextOverflowError:
            self._too_long.append(draft.tokens)
            raise
        if not (misquotes := misquotes_in(answer)):
            return answer
        said = as_text(answer.model_dump(exclude=dict.fromkeys(QUOTING_FIELDS, _SET_BY_CODE)))
        request = request.followed_by(writer.after_misquotes(said, misquotes))
        try:
            again = await self._client.ask(replace(question, request=request, fallback=said))
        except PendingError:
            raise
        except JudgeError:
            return answer
        return self._quotes.checked(again)


def _requests_for(segments: int) -> int:
    """The segment judges, any merges, and the aggregate judge."""
    merges = -(-segments // MOST_SEGMENTS)
    return segments + (1 if merges == 1 else _requests_for(merges))


def _joined(parts: list[SegmentVerdict]) -> SegmentVerdict:
    """Of a segment that was read in parts: all that they found, at the lowest scores."""
    if len(parts) == 1:
        return parts[0]
    lists: dict[str, Any] = {
        name: list(dict.fromkeys(item for part in parts for item in getattr(part, name)))
        for name in ("asked", "changed", "answered", "established", "left_open")
    }
    given = {name: [part.scores[name] for part in parts] for name in parts[0].scores}
    return SegmentVerdict(
        summary=" ".join(dict.fromkeys(part.summary for part in parts)),
        deductions=distinct([found for part in parts for found in part.deductions]),
        scores={
            n: min((s for s in each if s is not None), default=None) for n, each in given.items()
        },
        **lists,
    )


def _verdict(
    conclusion: Conclusion, earlier: list[Deduction], segments: list[Segment], cuts: set[str]
) -> SegmentedVerdict:
    deductions = [
        deduction.model_copy(update={"repaired": deduction.step in conclusion.repaired_steps})
        for deduction in distinct(earlier + conclusion.deductions)
    ]
    view = conclusion.model_dump(exclude={"deductions", "repaired_steps"})
    return SegmentedVerdict(**view, deductions=deductions, segments=segments, cuts=sorted(cuts))


def _deductions_of(segments: list[Segment]) -> list[Deduction]:
    return [found for each in segments if each.verdict for found in each.verdict.deductions]


def _groups(segments: list[Segment]) -> list[list[Segment]]:
    """Neighbours in even groups of at most five."""
    total, count = len(segments), -(-len(segments) // MOST_SEGMENTS)
    return [segments[total * i // count : total * (i + 1) // count] for i in range(count)]
