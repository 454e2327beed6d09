"""Write the requests for one trace, each within the token budget."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from judgekit.judges._context import StepTexts
from judgekit.judges._prompts import Prompts
from judgekit.judges._tokens import SEGMENT_SHARE, Excerpt, clip, count_tokens, fit, step_tokens
from judgekit.llm import Messages
from judgekit.schema import (
    Brief,
    Evidence,
    Finding,
    JudgeError,
    Segment,
    as_text,
)

# The templates' own words, beside the rubric; and the least that must be left for the trace.
_TEMPLATE_TOKENS = 1000
_LEAST_ROOM = 800
# Shares of the room. The rest, with what the steps leave over, is for the instructions and task.
_STEPS, _CONTEXT, _FINDINGS, _MISQUOTE, _INVALID = 0.5, 0.1, 0.04, 0.08, 0.04
_SETTING = 1 - _STEPS - _CONTEXT - _FINDINGS - _MISQUOTE - _INVALID
_SHRINK_TO = 0.7
_END_OF_SHARED = uuid4().hex


@dataclass(frozen=True)
class Draft:
    """A request's messages, and whether any text that was to be judged is missing from them."""

    messages: Messages
    shared_length: int
    cut: bool = False

    @property
    def tokens(self) -> int:
        return sum(count_tokens(message["content"]) for message in self.messages)


class RequestWriter:
    def __init__(self, brief: Brief, prompts: Prompts, language: str, budget: int) -> None:
        self._brief = brief
        self._prompts = prompts
        self._language = language
        self._texts = StepTexts(brief.trace)
        self._system = prompts.render("system.j2", rubric=brief.rubric, language=language)
        names = count_tokens(as_text(list(brief.rubric.dimensions)))
        self._room = budget - count_tokens(self._system) - _TEMPLATE_TOKENS - 4 * names
        if self._room < _LEAST_ROOM:
            raise JudgeError(
                f"A request of {budget} tokens has no room for the trace beside the rubric. "
                "Raise max_request_tokens (--max-request-tokens), or use a larger model."
            )
        self.capacity = min(int(budget * SEGMENT_SHARE), self._share(_STEPS))
        """The tokens that one segment's own steps may take."""

    def smaller_than(self, draft: Draft) -> "RequestWriter":
        """A writer for a model that found this draft too long."""
        budget = int(_SHRINK_TO * (draft.tokens + _TEMPLATE_TOKENS))
        return RequestWriter(self._brief, self._prompts, self._language, budget)

    def for_segment(self, own: Segment, fullest: int) -> Draft:
        """`fullest` is the tokens of the trace's largest segment.

        It gives all the segments one setting, so that a provider can cache the prefix.
        """
        setting = self._setting(self._share(_SETTING + _STEPS) - min(self.capacity, fullest))
        request = self._brief.trace.request
        if not request or request.index > own.last_step:
            setting["request"] = Excerpt("")
        context = self._texts.earlier_steps(own, self._share(_CONTEXT))
        return self._with_steps("segment.j2", own, self.capacity, setting=setting, context=context)

    def for_whole(self, whole: Segment) -> Draft:
        room = self._share(_SETTING + _STEPS + _CONTEXT)
        setting = self._setting(max(self._share(_SETTING), room - self.tokens_of(whole)))
        room -= sum(text.tokens for text in setting.values())
        if room < 50 * whole.last_step and room < self.tokens_of(whole):
            raise JudgeError(
                "The trace has too many steps for one request. Use the segments strategy, "
                "or raise max_request_tokens (--max-request-tokens)."
            )
        return self._with_steps("whole.j2", whole, room, setting=setting)

    def for_aggregate(self, judged: list[Segment], is_final: bool) -> Draft:
        """The task, the findings and the verdicts. Nothing else of the trace."""
        texts = [as_text(s.verdict.model_dump()) for s in judged if s.verdict]
        excerpts = fit(texts, self._share(_STEPS + _CONTEXT) - 30 * len(texts))
        verdicts = [
            {"first_step": s.first_step, "last_step": s.last_step, "stage": s.stage, "text": text}
            for s, text in zip(judged, excerpts, strict=True)
        ]
        stretch = range(judged[0].first_step, judged[-1].last_step + 1)
        findings = [f for f in self._brief.findings if is_final or f.step in stretch]
        return self._draft(
            "aggregate.j2",
            setting=self._setting(self._share(_SETTING), with_agent=False),
            verdicts=verdicts,
            findings=self._findings(findings),
            is_final=is_final,
        )

    def after_invalid(self, reply: str, fault: str, attempt: int) -> Messages:
        request = self._prompts.render("invalid.j2", fault=fault, attempt=attempt)
        return self._follow_up(reply, request, self._share(_INVALID))

    def after_misquotes(self, answer: str, misquotes: list[Evidence]) -> Messages:
        room = self._share(_MISQUOTE)
        quotes = fit([misquote.quote for misquote in misquotes], room // 3)
        listed = [{"step": m.step, "quote": q.head} for m, q in zip(misquotes, quotes, strict=True)]
        return self._follow_up(answer, self._prompts.render("misquote.j2", misquotes=listed), room)

    def _follow_up(self, reply: str, request: str, room: int) -> Messages:
        said = clip(reply, room - count_tokens(request))
        return [
            # Some providers refuse an empty message.
            {"role": "assistant", "content": said.head + ("…" + said.tail) * bool(said.cut) or "…"},
            {"role": "user", "content": request},
        ]

    def _with_steps(self, template: str, segment: Segment, room: int, **values: Any) -> Draft:
        trace = self._brief.trace
        steps = self._texts.own_steps(segment, room)
        is_last = segment.last_step == len(trace.steps)
        findings = [
            finding
            for finding in self._brief.findings
            if finding.step in segment or (finding.step is None and template == "whole.j2")
        ]
        draft = self._draft(
            template,
            segment=segment,
            steps=steps,
            is_last=is_last,
            findings=self._findings(findings),
            ending=clip((trace.error or "") if is_last else "", self._share(_FINDINGS / 4)),
            **values,
        )
        return replace(draft, cut=any(step.text.cut for step in steps))

    def _draft(self, template: str, **values: Any) -> Draft:
        dimensions = list(self._brief.rubric.dimensions)
        shared, _, own = self._prompts.render(
            template, dimensions=dimensions, end_of_shared=_END_OF_SHARED, **values
        ).rpartition(_END_OF_SHARED)
        system = {"role": "system", "content": self._system}
        return Draft([system, {"role": "user", "content": shared + own}], len(shared))

    def _setting(self, room: int, with_agent: bool = True) -> dict[str, Excerpt]:
        trace, case = self._brief.trace, self._brief.case
        texts = {
            "request": trace.request.content if trace.request else "",
            "goal": case.goal or "",
            "success_criteria": "\n".join(case.success_criteria),
            "reference": "\n".join(
                f"{c.tool}({as_text(c.arguments)})" for c in case.reference or []
            ),
        }
        if with_agent:
            texts["instructions"] = trace.instructions or ""
            texts["tools"] = "\n".join(
                as_text(t.model_dump(exclude_none=True)) for t in trace.tools
            )
        return dict(zip(texts, fit(list(texts.values()), room), strict=True))

    def _findings(self, findings: list[Finding]) -> Excerpt:
        gravest_first = sorted(findings, key=lambda finding: finding.advisory)
        return clip("\n".join(map(str, gravest_first)), self._share(_FINDINGS * 3 / 4))

    def tokens_of(self, segment: Segment) -> int:
        return sum(
            map(step_tokens, self._brief.trace.steps[segment.first_step - 1 : segment.last_step])
        )

    def _share(self, share: float) -> int:
        return int(self._room * share)
