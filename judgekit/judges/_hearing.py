"""One trace before a model: the segment judges in parallel, then the aggregate judge."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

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
Write = Callable[[RequestWriter], Draft]
_SET_BY_CODE = {"__all__": {"verified", "repaired"}}


class Hearing:
    def __init__(self, brief: Brief, writer: RequestWriter, client: Client) -> None:
        self._brief = brief
        self._writer = writer
        self._client = client
        self._quotes = QuoteChecker(brief.trace)
        self._segment_form = segment_form(brief.rubric)
        self._conclusion_form = conclusion_form(brief.rubric, len(brief.trace.steps))

    async def in_one_call(self) -> SegmentedVerdict:
        whole = whole_segment(self._brief.trace, self._brief.tool_policy)
        conclusion, cut = await self._ask(self._conclusion_form, lambda w: w.for_whole(whole))
        own = SegmentVerdict(
            summary=conclusion.summary, deductions=conclusion.deductions, scores=conclusion.scores
        )
        return _verdict(conclusion, [], [whole.model_copy(update={"verdict": own, "cut": cut})])

    async def by_segments(self) -> SegmentedVerdict:
        if len(self._brief.trace.steps) <= SHORT_TRACE_STEPS:
            return await self.in_one_call()
        segments = segment(self._brief.trace, self._brief.tool_policy, self._writer.capacity)
        fullest = max(map(self._writer.tokens_of, segments))
        segments = await together(
            self._judged(own, partial(RequestWriter.for_segment, own=own, fullest=fullest))
            for own in segments
        )
        deductions = _deductions_of(segments)
        stretches = segments
        while len(stretches) > MOST_SEGMENTS:
            stretches = await together(map(self._merge, _groups(stretches)))
            deductions += _deductions_of(stretches)
        conclusion, cut = await self._ask(
            self._conclusion_form, lambda writer: writer.for_aggregate(stretches, is_final=True)
        )
        if cut:
            segments = [each.model_copy(update={"cut": True}) for each in segments]
        return _verdict(conclusion, deductions, segments)

    async def _judged(self, own: Segment, write: Write) -> Segment:
        verdict, cut = await self._ask(self._segment_form, write)
        return own.model_copy(update={"verdict": verdict, "cut": cut})

    async def _merge(self, group: list[Segment]) -> Segment:
        """One verdict for several neighbours. Their deductions are carried on by code."""
        stretch = group[0].model_copy(update={"last_step": group[-1].last_step})
        merged = await self._judged(stretch, lambda writer: writer.for_aggregate(group, False))
        assert merged.verdict
        update = {"deductions": distinct(_deductions_of([*group, merged]))}
        return merged.model_copy(update={"verdict": merged.verdict.model_copy(update=update)})

    async def _ask(self, form: Form[V], write: Write) -> tuple[V, bool]:
        """The answer, and whether its request was cut. One that overflows is made smaller."""
        writer, draft = self._writer, write(self._writer)
        too_long: list[Request] = []
        while True:
            request = Request(
                draft.messages, form.name, form.schema, draft.shared_length, self._brief.repeat
            )
            question = Question(request, form.read, writer.after_invalid, form.stand_in)
            try:
                answer = await self._with_checked_quotes(question, writer)
                return answer, draft.cut or bool(too_long)
            except ContextOverflowError:
                too_long.append(request)
                if not (smaller := _smaller(writer, draft, write)):
                    # So that a model that is then given more context is asked again.
                    for each in too_long:
                        self._client.forget(each)
                    raise
                writer, draft = smaller

    async def _with_checked_quotes(self, question: Question[V], writer: RequestWriter) -> V:
        """Misquotes are asked about once more. If that fails they stand, marked unverified."""
        answer = self._quotes.checked(await self._client.ask(question))
        misquotes = misquotes_in(answer)
        if not misquotes:
            return answer
        said = as_text(answer.model_dump(exclude=dict.fromkeys(QUOTING_FIELDS, _SET_BY_CODE)))
        request = question.request.followed_by(writer.after_misquotes(said, misquotes))
        again = replace(question, request=request, fallback=said)
        try:
            return self._quotes.checked(await self._client.ask(again))
        except PendingError:
            raise
        except JudgeError:
            return answer


def _smaller(
    writer: RequestWriter, draft: Draft, write: Write
) -> tuple[RequestWriter, Draft] | None:
    with suppress(JudgeError):  # no room is left for the trace
        writer = writer.smaller_than(draft)
        if (smaller := write(writer)).tokens < draft.tokens:
            return writer, smaller
    return None


def _verdict(
    conclusion: Conclusion, earlier: list[Deduction], segments: list[Segment]
) -> SegmentedVerdict:
    deductions = [
        deduction.model_copy(update={"repaired": deduction.step in conclusion.repaired_steps})
        for deduction in distinct(earlier + conclusion.deductions)
    ]
    view = conclusion.model_dump(exclude={"deductions", "repaired_steps"})
    return SegmentedVerdict(**view, deductions=deductions, segments=segments)


def _deductions_of(segments: list[Segment]) -> list[Deduction]:
    return [found for each in segments if each.verdict for found in each.verdict.deductions]


def _groups(segments: list[Segment]) -> list[list[Segment]]:
    """Neighbours in even groups of at most five."""
    total, count = len(segments), -(-len(segments) // MOST_SEGMENTS)
    return [segments[total * i // count : total * (i + 1) // count] for i in range(count)]
