"""One trace before a model: the segment judges in parallel, then the aggregate judge."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from judgekit.judges._evidence import QUOTING_FIELDS, QuoteChecker, distinct
from judgekit.judges._requests import Draft, RequestWriter
from judgekit.judges._segmenter import MOST_SEGMENTS, SHORT_TRACE_STEPS, segment, whole_segment
from judgekit.judges._wire import (
    Conclusion,
    conclusion_schema,
    read_conclusion,
    read_segment_verdict,
    segment_schema,
)
from judgekit.llm import Client, Question, Request
from judgekit.schema import (
    Brief,
    Deduction,
    JudgeError,
    Segment,
    SegmentedVerdict,
    SegmentVerdict,
    as_text,
)

T = TypeVar("T")
V = TypeVar("V", Conclusion, SegmentVerdict)
_SET_BY_CODE = {"__all__": {"verified", "repaired"}}


class Hearing:
    def __init__(self, brief: Brief, writer: RequestWriter, client: Client) -> None:
        self._brief = brief
        self._writer = writer
        self._client = client
        self._quotes = QuoteChecker(brief.trace)

    async def in_one_call(self) -> SegmentedVerdict:
        whole = whole_segment(self._brief.trace, self._brief.tool_policy)
        draft = self._writer.for_whole(whole)
        conclusion = await self._conclude(draft)
        own = SegmentVerdict(
            summary=conclusion.summary, deductions=conclusion.deductions, scores=conclusion.scores
        )
        return _verdict(
            conclusion, [], [whole.model_copy(update={"verdict": own, "cut": draft.cut})]
        )

    async def by_segments(self) -> SegmentedVerdict:
        if len(self._brief.trace.steps) <= SHORT_TRACE_STEPS:
            return await self.in_one_call()
        segments = segment(self._brief.trace, self._brief.tool_policy, self._writer.capacity)
        drafts = self._writer.for_segments(segments)
        segments = await _together(map(self._judge_segment, segments, drafts))
        deductions = _deductions_of(segments)
        stretches = segments
        while len(stretches) > MOST_SEGMENTS:
            stretches = await _together(map(self._merge, _groups(stretches)))
            deductions += _deductions_of(stretches)
        conclusion = await self._conclude(self._writer.for_aggregate(stretches, is_final=True))
        return _verdict(conclusion, deductions, segments)

    async def _judge_segment(self, own: Segment, draft: Draft) -> Segment:
        rubric = self._brief.rubric
        request = Request(draft.messages, "segment_verdict", segment_schema(rubric))
        verdict = await self._ask(request, partial(read_segment_verdict, rubric=rubric))
        return own.model_copy(update={"verdict": verdict, "cut": draft.cut})

    async def _merge(self, group: list[Segment]) -> Segment:
        """One verdict for several neighbours. Their deductions are carried on by code."""
        stretch = group[0].model_copy(update={"last_step": group[-1].last_step})
        merged = await self._judge_segment(stretch, self._writer.for_aggregate(group, False))
        assert merged.verdict
        update = {"deductions": distinct(_deductions_of([*group, merged]))}
        return merged.model_copy(update={"verdict": merged.verdict.model_copy(update=update)})

    async def _conclude(self, draft: Draft) -> Conclusion:
        rubric, steps = self._brief.rubric, len(self._brief.trace.steps)
        request = Request(draft.messages, "verdict", conclusion_schema(rubric))
        return await self._ask(request, partial(read_conclusion, rubric=rubric, steps=steps))

    async def _ask(self, request: Request, read: Callable[[dict[str, Any]], V]) -> V:
        """A valid answer with its quotes checked. Misquotes are asked about once more."""
        question = Question(request, read, self._writer.after_invalid)
        answer = self._quotes.checked(await self._client.ask(question))
        if misquotes := [evidence for evidence in answer.evidence if not evidence.verified]:
            said = as_text(answer.model_dump(exclude=dict.fromkeys(QUOTING_FIELDS, _SET_BY_CODE)))
            messages = request.messages + self._writer.after_misquotes(said, misquotes)
            again = replace(question, request=replace(request, messages=messages))
            # If that fails, the first answer stands, with its quotes marked unverified.
            with suppress(JudgeError):
                return self._quotes.checked(await self._client.ask(again))
        return answer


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


async def _together(work: Iterable[Awaitable[T]]) -> list[T]:
    """All results. If one judge errs the others still finish, so that their answers are cached."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    except JudgeError:
        await asyncio.gather(*tasks, return_exceptions=True)
        return [task.result() for task in tasks]  # raises the earliest segment's error
    finally:
        for task in tasks:
            task.cancel()
