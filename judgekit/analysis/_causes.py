"""Find the causes of a run's failures: a model names them from a sample, and assigns the rest.

The price is planned from the sizes of traces and verdicts, and never from what was spent, so a
rerun makes the same requests and finds them in the cache.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from judgekit.analysis._cause_questions import assign_causes, listed, name_causes
from judgekit.analysis._problems import OTHER, main_deduction
from judgekit.judges import LLMJudge, count_tokens
from judgekit.llm import current_run, gather
from judgekit.schema import (
    MOST_CAUSES,
    Cause,
    JudgeError,
    PendingError,
    Result,
    Trace,
    as_text,
    count,
    fingerprint,
    model_verdict,
    shorten,
)

FEWEST_FAILURES = 5
_MOST_SHARE = 0.05
_MOST_NEW, _BATCH = 12, 50
# From the best to the cheapest: the characters shown of a failure, and the size of the sample.
_PLANS = ((700, 120), (400, 60), (250, 30), (150, 15))
# Prices are in input tokens, as `count_tokens` counts them. An output token costs about five.
_OUTPUT = 5
_JUDGING_PROMPT, _NAMING_PROMPT, _ASSIGNING_PROMPT = 2500, 650, 300
_DEFINITION, _CAUSE, _ASSIGNMENT = 80, 150, 10
_USUAL_FAILURE = "The agent did something that its instructions rule out. " * 10


class TooCostlyError(JudgeError):
    """The run cost so little that its causes would add over 5%."""


@dataclass
class _Failure:
    """The traces whose faults read the same. The text is not kept, so that memory stays flat."""

    characters: int
    tokens: int
    trace_ids: list[str] = field(default_factory=list)
    cause: Cause = OTHER

    def size(self, length: int) -> int:
        return math.ceil(self.tokens * min(1, length / self.characters)) + 3


class FoundCauses(NamedTuple):
    causes: list[Cause]
    by_trace: dict[str, Cause]
    note: str | None


def failure_text(result: Result) -> str | None:
    """The model's own words, and so redacted and free of the answer key. The least useful last."""
    if not (deduction := main_deduction(result)):
        return None
    text = f'{shorten(deduction.reason, 400)} Quote: "{shorten(deduction.quote, 140)}"'
    fix = model_verdict(result).fix
    return f"{text} Suggested fix: {shorten(fix, 250)}" if fix else text


class CauseFinder:
    """Takes a run's results in any order."""

    def __init__(self, judge: LLMJudge, given: list[Cause], repeats: int = 1) -> None:
        self._judge, self._given, self._repeats = judge, given, repeats
        self._request_tokens = int(judge.settings["max_request_tokens"])
        self._prices: dict[str, int] = {}
        """By a hash of the trace, since copies of one are answered from the cache."""
        self._failures: dict[str, _Failure] = {}
        self._texts_of_dry_run: dict[str, str] = {}
        self.failures = 0

    def add(self, trace: Trace, result: Result) -> None:
        if result.verdict and not result.by_rules:
            tools = (tool.model_dump(exclude_none=True) for tool in trace.tools)
            read = as_text([trace.instructions, *tools, *(step.content for step in trace.steps)])
            verdicts = result.verdict, *(each.verdict for each in result.segments if each.verdict)
            written = "".join(each.model_dump_json(exclude_defaults=True) for each in verdicts)
            price = _JUDGING_PROMPT + min(count_tokens(read), self._request_tokens)
            price = self._repeats * (price + _OUTPUT * count_tokens(written))
            key = fingerprint(read)
            self._prices[key] = max(price, self._prices.get(key, 0))
        if text := failure_text(result):
            _count(self._failures, text, result.trace_id)
            self.failures += 1
            if current_run().dry_run:  # it has no folder to read them from
                self._texts_of_dry_run[result.trace_id] = text

    @property
    def price(self) -> int:
        """The least that judging the traces cost: as if each took one request."""
        return sum(self._prices.values())

    async def find(self, results: Mapping[str, Result]) -> FoundCauses:
        """Raises `JudgeError` if the causes are pending, too costly, or not to be had."""
        return await self._search(self._failures, lambda key: failure_text(results[key]) or "")

    async def estimate(self) -> None:
        """For a dry run. Unless every verdict was in the cache, it takes every trace to fail."""
        texts, failures = self._texts_of_dry_run, dict[str, _Failure]()

        def text_of(key: str) -> str:
            return texts.get(key) or f"{key} {_USUAL_FAILURE}"

        keys = self._prices if current_run().estimated else texts
        for key in keys:
            _count(failures, text_of(key), key)
        if len(keys) >= FEWEST_FAILURES:
            with suppress(JudgeError):
                await self._search(failures, text_of)

    async def _search(
        self, by_hash: dict[str, _Failure], text_of: Callable[[str], str]
    ) -> FoundCauses:
        # In the order of their hashes, any first few are a random sample, and the same each time.
        failures = [by_hash[key] for key in sorted(by_hash)]
        budget = math.inf if self._judge.is_free else _MOST_SHARE * self.price
        search = _Search(self._judge, text_of, budget, self._request_tokens)
        causes, note = self._given, None
        if causes:
            await search.count_under(causes, failures)
        unexplained = [each for each in failures if each.cause == OTHER]
        left = sum(len(each.trace_ids) for each in unexplained)
        if left > 1 and len(causes) < MOST_CAUSES:
            try:
                causes = causes + await search.new_causes(unexplained, causes)
            except TooCostlyError:
                if not causes:
                    raise
                note = (
                    f"{count(left, 'failure')} fit none of the given causes. Naming new ones would "
                    "have added over 5% to the run's price."
                )
        by_trace = {trace_id: each.cause for each in failures for trace_id in each.trace_ids}
        return FoundCauses(causes, by_trace, note)


def _count(failures: dict[str, _Failure], text: str, trace_id: str) -> None:
    failure = failures.setdefault(fingerprint(text), _Failure(len(text), count_tokens(text)))
    failure.trace_ids.append(trace_id)


@dataclass
class _Search:
    """Sets each failure's cause, showing the model as much as the budget allows."""

    judge: LLMJudge
    text_of: Callable[[str], str]
    budget: float
    request_tokens: int

    async def count_under(self, causes: list[Cause], failures: list[_Failure]) -> None:
        """Where it can, it leaves half of the budget for new causes."""
        tokens = count_tokens(listed(causes))
        prices = {length: self._assigning_price(failures, length, tokens) for length, _ in _PLANS}
        length = next((n for n in prices if prices[n] <= self.budget / 2), min(prices))
        if prices[length] > self.budget:
            raise TooCostlyError
        self.budget -= prices[length]
        await self._assign(failures, length, causes)

    async def new_causes(self, failures: list[_Failure], known: list[Cause]) -> list[Cause]:
        prompt = _NAMING_PROMPT + count_tokens(listed(known))
        for length, size in _PLANS:
            sample = failures[: self._fitting(failures, length, prompt, size)]
            most = min(max(2, len(sample) // 2), size // 5, _MOST_NEW, MOST_CAUSES - len(known))
            most = min(most, len(sample))
            naming = prompt + _OUTPUT * most * _CAUSE + _price(sample, length)
            # Assigning anew, by the definitions alone, counts as a later run will count.
            assigns = (
                naming + self._assigning_price(failures, length, most * _DEFINITION) <= self.budget
            )
            if assigns or (len(sample) == len(failures) and naming <= self.budget):
                texts = self._texts(sample, length)
                causes, chosen = await name_causes(self.judge, texts, known, most)
                _set(sample, chosen)
                if assigns and causes:
                    await self._assign(failures, length, causes)
                return causes
        raise TooCostlyError

    async def _assign(self, failures: list[_Failure], length: int, causes: list[Cause]) -> None:
        size = self._batch_size(failures, length, count_tokens(listed(causes)))
        starts, errors = iter(range(0, len(failures), size)), list[JudgeError]()

        async def work() -> None:
            for start in starts:
                batch = failures[start : start + size]
                try:
                    _set(batch, await assign_causes(self.judge, self._texts(batch, length), causes))
                except JudgeError as error:
                    errors.append(error)
                # A round of batch files must get every request, but a failure ends the work.
                if errors and not all(isinstance(each, PendingError) for each in errors):
                    return

        await gather(work() for _ in range(self.judge.concurrency))
        if errors:
            raise min(errors, key=lambda each: isinstance(each, PendingError))

    def _texts(self, failures: list[_Failure], length: int) -> list[str]:
        return [shorten(self.text_of(each.trace_ids[0]), length) for each in failures]

    def _assigning_price(self, failures: list[_Failure], length: int, causes: int) -> int:
        requests = math.ceil(len(failures) / self._batch_size(failures, length, causes))
        return requests * (_ASSIGNING_PROMPT + causes) + _price(failures, length)

    def _batch_size(self, failures: list[_Failure], length: int, causes: int) -> int:
        return self._fitting(failures, length, _ASSIGNING_PROMPT + causes, _BATCH)

    def _fitting(self, failures: list[_Failure], length: int, prompt: int, most: int) -> int:
        """How many failures fit in one request."""
        largest = max(each.size(length) for each in failures)
        if prompt + largest > self.request_tokens:
            raise JudgeError("The causes do not fit in a request. Raise --max-request-tokens.")
        return min(most, (self.request_tokens - prompt) // largest)


def _price(failures: list[_Failure], length: int) -> int:
    return sum(each.size(length) + _OUTPUT * _ASSIGNMENT for each in failures)


def _set(failures: list[_Failure], causes: list[Cause]) -> None:
    for failure, cause in zip(failures, causes, strict=True):
        failure.cause = cause
