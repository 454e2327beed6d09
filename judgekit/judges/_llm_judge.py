"""The judge that asks a model: a verdict on each segment of a trace, then one on the whole."""

from contextlib import AbstractContextManager
from copy import copy
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from judgekit.judges._answers import (
    AnswerCheck,
    Conclusion,
    answer_check_format,
    conclusion_format,
    segment_format,
)
from judgekit.judges._evidence import QUOTING_FIELDS, QuoteChecker, distinct, misquotes_in
from judgekit.judges._excerpts import DEFAULT_REQUEST_TOKENS, fit
from judgekit.judges._judge import BaseJudge, blinded
from judgekit.judges._prompts import Prompt, PromptWriter, Templates
from judgekit.judges._segmenter import MOST_SEGMENTS, SHORT_TRACE_STEPS, segment, whole_segment
from judgekit.llm import (
    AnswerFormat,
    Client,
    ContextOverflowError,
    Endpoint,
    Messages,
    RateLimiter,
    Sender,
    default_cache_dir,
    gather,
)
from judgekit.redaction import Redactor
from judgekit.schema import (
    PLACEHOLDER,
    Brief,
    Deduction,
    InputError,
    JudgeError,
    PendingError,
    Redaction,
    Segment,
    SegmentedVerdict,
    SegmentVerdict,
    UnclearAnswer,
    Verdict,
    as_text,
    require_at_least,
    require_one_of,
)
from judgekit.store import GuidelinesLike, load_guidelines

T = TypeVar("T")
V = TypeVar("V", Conclusion, SegmentVerdict)
Plan = list[tuple[Segment, list[Prompt]]]
"""Each segment with its requests."""
_SET_BY_CODE = {"__all__": {"verified", "repaired"}}
Strategy = Literal["segments", "whole"]
DEFAULT_EXTRA_REQUESTS = 8
_LEAST_REQUEST_TOKENS = 4000


class LLMJudge(BaseJudge):
    """Judges with any litellm model, at temperature 0.

    >>> LLMJudge("openai/my-model", api_base="http://localhost:8000/v1").name
    'openai/my-model'

    Args:
        model: As litellm names it, provider first.
        api_base: The server's address. An `openai/` model behind one needs no key.
        api_key: By default, the provider's usual environment variable, which is sent only to
            the provider, or to the address in the provider's own variable.
        strategy: `segments`, or `whole` for one call on the full trace.
        language: The language of the explanations.
        prompts: A folder of templates that take the place of judgekit's own.
        guidelines: A file that `align` wrote, or one of your own in that form.
        concurrency: The most requests at once.
        requests_per_minute: The provider's limit, to stay under.
        tokens_per_minute: The same, for tokens in and out.
        price: Dollars for a million tokens in, and out. By default, from litellm's list.
        cache_dir: Where valid answers are kept; `False` keeps none.
        max_request_tokens: The size limit of one request, without its answer.
        max_extra_requests: The most extra requests for one trace, to read long text in parts.
        max_answer_tokens: By default, the provider's limit.
        timeout: Seconds to wait for one reply.
        retries: Retries after a temporary error, such as a 429 or a time-out.
        options: More arguments for `litellm.acompletion`, such as `reasoning_effort`.
    """

    def __init__(
        self,
        model: str,
        *,
        api_base: str | None = None,
        api_key: str | None = None,
        strategy: Strategy = "segments",
        language: str = "English",
        prompts: str | PathLike[str] | None = None,
        guidelines: GuidelinesLike | None = None,
        concurrency: int = 8,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
        price: tuple[float, float] | None = None,
        cache_dir: str | PathLike[str] | Literal[False] | None = None,
        max_request_tokens: int = DEFAULT_REQUEST_TOKENS,
        max_extra_requests: int = DEFAULT_EXTRA_REQUESTS,
        max_answer_tokens: int | None = None,
        timeout: float = 180,
        retries: int = 7,
        options: dict[str, Any] | None = None,
    ) -> None:
        require_one_of("strategy", strategy, get_args(Strategy))
        if api_base and not api_base.startswith(("http://", "https://")):
            raise InputError("api_base must start with http:// or https://.")
        if "temperature" in (options or {}):
            raise InputError("options cannot hold temperature: a judge runs at 0.")
        require_at_least(
            1,
            concurrency=concurrency,
            max_answer_tokens=max_answer_tokens,
            requests_per_minute=requests_per_minute,
            tokens_per_minute=tokens_per_minute,
        )
        if price is not None and not (isinstance(price, tuple | list) and len(price) == 2):
            raise InputError(f"price is {price}. Give dollars in and out, such as (2.5, 10).")
        for dollars in price or ():
            require_at_least(0, price=dollars)
        require_at_least(0, retries=retries, max_extra_requests=max_extra_requests)
        require_at_least(0.001, timeout=timeout)
        require_at_least(_LEAST_REQUEST_TOKENS, max_request_tokens=max_request_tokens)
        self.name = model
        self.concurrency = concurrency
        self._strategy = strategy
        self._language = language
        self._budget = max_request_tokens
        self._extra_requests = max_extra_requests
        self._templates = Templates(prompts)
        self._set_guidelines(guidelines)
        endpoint = Endpoint(
            model, api_base, api_key, max_answer_tokens, timeout, price, options or {}
        )
        limiter = RateLimiter(requests_per_minute, tokens_per_minute)
        self._client = Client(
            Sender(endpoint, concurrency, retries, limiter),
            cache_dir=None if cache_dir is False else Path(cache_dir or default_cache_dir()),
            ask_again=self._ask_again,
        )

    def __repr__(self) -> str:
        return f"LLMJudge({self.name!r}, strategy={self._strategy!r})"

    @property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        """All that can change a verdict. It holds no key."""
        settings = self._client.endpoint.identity() | {
            "strategy": self._strategy,
            "language": self._language,
            "max_request_tokens": self._budget,
            "prompts": self._templates.fingerprint,
        }
        # A default is left out, so that a setting added in a later version changes no run's.
        if self._extra_requests != DEFAULT_EXTRA_REQUESTS:
            settings["max_extra_requests"] = self._extra_requests
        if self.guidelines:
            settings["guidelines"] = self.guidelines.identity()
        return settings

    def with_guidelines(self, guidelines: GuidelinesLike | None) -> Self:
        """The same judge with other guidelines. The two share their cache and rate limits."""
        other = copy(self)
        other._set_guidelines(guidelines)
        return other

    def redacted(self, redactor: Redactor) -> Self:
        other = copy(self)
        other._guidelines_text = redactor.text(self._guidelines_text)
        return other

    def _set_guidelines(self, given: GuidelinesLike | None) -> None:
        self.guidelines = None if given is None else load_guidelines(given)
        self._guidelines_text = ""
        if self.guidelines:
            text = self._templates.render("guidelines.j2", guidelines=self.guidelines)
            self._guidelines_text = Redactor(Redaction()).text(text)

    async def judge(self, brief: Brief) -> Verdict:
        brief = blinded(brief)
        writer = PromptWriter(
            brief, self._templates, self._language, self._budget, self._guidelines_text
        )
        judging = _TraceJudging(brief, writer, self._client, self._extra_requests)
        return await judging.verdict(in_one_call=self._strategy == "whole")

    async def check_answer(self, unclear: UnclearAnswer) -> AnswerCheck:
        """One small request, which shows only the question, the answer and the key."""
        question, answer = fit([unclear.question, unclear.answer], self._budget // 2)
        if not answer.cut:
            render = self._templates.render
            values = {"question": question, "answer": answer, "accepted": unclear.accepted}
            messages = [
                {"role": "system", "content": render("answer_system.j2", language=self._language)},
                {"role": "user", "content": render("answer.j2", rule=unclear.rule, **values)},
            ]
            check = await self._client.ask(messages, answer_check_format())
            if not _depends_on_hidden_value(check, unclear):
                return check
        return await super().check_answer(unclear)

    async def ask(self, name: str, format: AnswerFormat[T], **values: Any) -> T:
        """Another kind of question, from the templates NAME_system.j2 and NAME.j2."""
        render, values = self._templates.render, values | {"language": self._language}
        messages = [
            {"role": "system", "content": render(f"{name}_system.j2", **values)},
            {"role": "user", "content": render(f"{name}.j2", **values)},
        ]
        return await self._client.ask(messages, format)

    def dry_running(self) -> AbstractContextManager[object]:
        return self._client.dry_running()

    def _ask_again(self, reply: str, error: str, attempt: int) -> Messages:
        again = self._templates.render("invalid.j2", fault=error, attempt=attempt)
        said = {"role": "assistant", "content": reply[:1000] or "…"}
        return [said, {"role": "user", "content": again}]


class _TraceJudging:
    """One trace: the segment judges in parallel, then the aggregate judge."""

    def __init__(
        self, brief: Brief, writer: PromptWriter, client: Client, extra_requests: int
    ) -> None:
        self._brief = brief
        self._writer = writer
        self._client = client
        self._extra_requests = extra_requests
        self._quotes = QuoteChecker(brief.trace)
        self._segment_format = segment_format(brief.rubric)
        self._conclusion_format = conclusion_format(brief.rubric, len(brief.trace.steps))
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
        conclusion = await self._ask(self._conclusion_format, prompt)
        own = SegmentVerdict(
            summary=conclusion.summary, deductions=conclusion.deductions, scores=conclusion.scores
        )
        whole = whole.model_copy(update={"verdict": own, "cut": bool(prompt.cuts)})
        return _final_verdict(conclusion, [], [whole], self._cuts)

    def _plan(self, usual_requests: int | None = None) -> Plan:
        """Spend the extra requests on smaller segments beside long instructions, then parts."""
        trace, policy, writer = self._brief.trace, self._brief.tool_policy, self._writer
        capacity = writer.capacity
        segments = segment(trace, policy, capacity)
        most = (usual_requests or _requests_for(len(segments))) + self._extra_requests
        if (smaller := writer.capacity_with_full_instructions) < capacity:
            more_segments = segment(trace, policy, smaller)
            if _requests_for(len(more_segments)) <= most:
                capacity, segments = smaller, more_segments
        spare = most - _requests_for(len(segments))
        plan = []
        for own in segments if spare >= 0 else ():
            prompts = writer.for_segment(own, capacity, 1 + spare)
            spare -= len(prompts) - 1
            plan.append((own, prompts))
        return plan

    async def _by_segments(self, plan: Plan) -> SegmentedVerdict:
        segments = await gather(self._judge_segment(own, prompts) for own, prompts in plan)
        deductions = _deductions_of(segments)
        inputs = segments
        while len(inputs) > MOST_SEGMENTS:
            inputs = await gather(map(self._merge, _groups(inputs)))
            deductions += _deductions_of(inputs)
        prompt = self._writer.for_aggregate(inputs, is_final=True)
        conclusion = await self._ask(self._conclusion_format, prompt)
        return _final_verdict(conclusion, deductions, segments, self._cuts)

    async def _judge_segment(self, own: Segment, prompts: list[Prompt]) -> Segment:
        verdicts = await gather(self._ask(self._segment_format, prompt) for prompt in prompts)
        is_cut = any(prompt.cuts for prompt in prompts)
        return own.model_copy(update={"verdict": _joined(verdicts), "cut": is_cut})

    async def _merge(self, group: list[Segment]) -> Segment:
        """One verdict for several neighbours. Their deductions are carried on by code."""
        covered = group[0].model_copy(update={"last_step": group[-1].last_step})
        merged = await self._judge_segment(
            covered, [self._writer.for_aggregate(group, is_final=False)]
        )
        assert merged.verdict
        update = {"deductions": distinct(_deductions_of([*group, merged]))}
        return merged.model_copy(update={"verdict": merged.verdict.model_copy(update=update)})

    async def _ask(self, format: AnswerFormat[V], prompt: Prompt) -> V:
        """Misquotes are asked about once more. If that fails they stand, marked unverified."""
        ask = partial(
            self._client.ask,
            format=format,
            shared_length=prompt.shared_length,
            repeat=self._brief.repeat,
            ask_again=self._writer.after_invalid,
        )
        self._cuts.update(prompt.cuts)
        try:
            answer: V = self._quotes.checked(await ask(prompt.messages))
        except ContextOverflowError:
            self._too_long.append(prompt.tokens)
            raise
        if not (misquotes := misquotes_in(answer)):
            return answer
        said = as_text(answer.model_dump(exclude=dict.fromkeys(QUOTING_FIELDS, _SET_BY_CODE)))
        messages = prompt.messages + self._writer.after_misquotes(said, misquotes)
        try:
            return self._quotes.checked(await ask(messages, fallback=said))
        except PendingError:
            raise
        except JudgeError:
            return answer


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


def _final_verdict(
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


def _depends_on_hidden_value(check: AnswerCheck, unclear: UnclearAnswer) -> bool:
    """The model cannot compare a placeholder with anything but the same placeholder."""
    in_answer = set(PLACEHOLDER.findall(unclear.answer))
    in_keys = [set(PLACEHOLDER.findall(key)) for key in unclear.accepted]
    if check.matches:
        return all(in_key - in_answer for in_key in in_keys)
    return bool(in_answer) and not all(in_keys)
