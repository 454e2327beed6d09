"""The rounds of `align`: judge, write guidelines, check and revise them, and measure the gain."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from judgekit.agreement import Compared, is_same, kappa_change, opinion_of_result
from judgekit.judges import LLMJudge
from judgekit.llm import current_run, gather
from judgekit.pipeline import rejudge
from judgekit.redaction import Redactor
from judgekit.schema import (
    RESULT_FIELDS,
    Guidelines,
    JudgeError,
    KappaChange,
    LabelValue,
    NowPassed,
    PendingError,
    Result,
    Suite,
    SuspectLabel,
    count,
    differing,
    model_verdict,
    shorten,
    some,
)
from judgekit.store import StoredRun
from judgekit.tuning._guideline_writer import Draft, GuidelineWriter, Lesson
from judgekit.tuning._split import Labelled, Split

Results = Mapping[str, Result]
_DECISIONS = [name for name, kind in RESULT_FIELDS.items() if kind == "decision"]


class Learning:
    """Run again on cached answers, it makes the same requests. That is how a batch goes on."""

    def __init__(
        self, run: StoredRun, judge: LLMJudge, split: Split, suite: Suite, rounds: int
    ) -> None:
        self._run, self._judge, self._split = run, judge, split
        self._suite, self._rounds = suite, rounds
        self._redactor = Redactor(suite.redact, suite.rules.secret_patterns)
        self._writer = GuidelineWriter(judge, run, split, self._redactor.text)
        self._at_once = asyncio.Semaphore(2 * judge.concurrency)
        settings = to_jsonable_python({**judge.settings, "name": judge.name}, fallback=str)
        self._other_settings = differing(run.manifest.judge, settings)
        self._suspects: dict[str, SuspectLabel] = {}
        self._disputed: list[int] = []
        self.notes: list[str] = []
        if changed := ["model"] if "name" in self._other_settings else self._other_settings:
            self.notes.append(
                f"The run's judge differs ({some(changed)}), so its verdicts are not reused."
            )

    async def outcome(self) -> dict[str, Any]:
        """The fields of an `Alignment`. `JudgeError` if an answer that it needs is missing."""
        work: list[Any] = [self._before(self._split.held_out), self._learn_and_apply()]
        before, (guidelines, after) = await gather(work)
        if current_run().dry_run:
            return {}
        after = after or before
        unjudged = [key for key in before if before[key].error or after[key].error]
        if unjudged:
            cause = before[unjudged[0]].error or after[unjudged[0]].error
            self.notes.append(
                f"The judge failed on {count(len(unjudged), 'held-out trace')} ({some(unjudged)}). "
                "A failure with the guidelines counts as a disagreement, and a trace that failed "
                f"without them is left out. {cause}"
            )
        changes = {name: self._change(name, before, after) for name in self._split.fields}
        main = changes[self._split.field]
        worse = [name for name, each in changes.items() if each.interval and each.interval[1] < 0]
        if worse and self._split.field not in worse:
            self.notes.append(f"The guidelines clearly lower kappa in {', '.join(worse)}.")
        # A judge that gives one verdict throughout has kappa 0, which is no gain on any other.
        recommended = min(main.difference or 0, main.after.kappa or 0) > 0 and not worse
        return {
            "before": main.before,
            "after": main.after,
            "fields": changes,
            "now_passed": list(_now_passed(self._split.held_out, before, after)),
            "recommended": recommended,
            "provisional": recommended and not (main.interval and main.interval[0] > 0),
            "guidelines": guidelines,
            "disputed": self._disputed,
            "suspect_labels": list(self._suspects.values()),
            "unjudged": unjudged,
        }

    async def _learn_and_apply(self) -> tuple[Guidelines | None, Results | None]:
        """Only the version that does best on the part to learn from meets the held-out traces."""
        learning, held_out = self._split.learning, self._split.held_out
        latest = first = await self._before(learning)
        if all(each.error for each in first.values()):
            raise JudgeError(
                f"the judge failed on every trace. {first[learning[0].trace_id].error}"
            )
        self._disputed.append(self._disagreements(first))
        best: tuple[Draft, Results] | None = None
        while len(self._disputed) <= self._rounds:
            draft = await self._next_draft(first, latest, best[0] if best else None)
            if draft is None:
                break
            judge = self._judge.with_guidelines(self._with_own(draft))
            # Where no revision can follow, the held-out verdicts are needed in any case.
            is_final = self._rounds == 1
            latest = await self._results(judge, learning + held_out * is_final)
            self._disputed.append(self._disagreements(latest))
            is_better = not best or self._disputed[-1] < self._disagreements(best[1])
            if not is_better and not _is_estimating():
                break
            best = draft, latest
            if is_final:
                return judge.guidelines, latest
        guidelines = self._with_own(best[0]) if best else None
        if not guidelines or guidelines.identity()["hash"] == self._own.identity()["hash"]:
            return None, None
        return guidelines, await self._results(self._judge.with_guidelines(guidelines), held_out)

    async def _next_draft(
        self, first: Results, latest: Results, last: Draft | None
    ) -> Draft | None:
        """`None` if nothing is left to learn."""
        lessons = [
            Lesson(each, result, not self._agrees(each, latest), not self._agrees(each, first))
            for each in self._split.learning
            if not (result := latest[each.trace_id]).error and each.trace_id not in self._suspects
        ]
        if not any(each.is_disputed for each in lessons):
            return None
        try:
            draft = await self._writer.write(lessons, last, self._suite.pass_mark, self._suspects)
        except JudgeError as error:
            if last is None or isinstance(error, PendingError):
                raise
            self.notes.append(f"The guidelines could not be revised. {error}")
            return None
        self._suspects |= {each.trace_id: each for each in draft.suspects}
        return draft if draft.guidelines else None

    @property
    def _own(self) -> Guidelines:
        return self._judge.guidelines or Guidelines()

    def _with_own(self, draft: Draft) -> Guidelines:
        """The judge's own guidelines, then the draft's, but none that only suspect labels back."""
        suspects = self._suspects.keys()
        return Guidelines(
            guidelines=self._own.guidelines
            + [each for each in draft.guidelines if not suspects >= set(each.traces)],
            examples=self._own.examples
            + [each for each in draft.examples if each.trace not in suspects],
            aligned_on=self._own.sources() | self._split.aligned_on,
        )

    async def _before(self, part: Sequence[Labelled]) -> Results:
        """The run's own results where its judge gave them, so that nothing is paid for twice."""
        stored = (self._run[each.trace_id] for each in part if not self._other_settings)
        reused = {x.trace_id: x for x in stored if x.status == "ok" and not x.by_rules}
        missing = [each for each in part if each.trace_id not in reused]
        return {**reused, **await self._results(self._judge, missing)}

    async def _results(self, judge: LLMJudge, part: Sequence[Labelled]) -> Results:
        judge = judge.redacted(self._redactor)

        async def result(each: Labelled) -> Result:
            async with self._at_once:
                return await rejudge(self._run, each.trace_id, judge, self._suite)

        results = await gather(map(result, part))
        if pending := next((x.error for x in results if x.status == "pending"), None):
            raise PendingError(pending)
        return {each.trace_id: each for each in results}

    def _disagreements(self, results: Results) -> int:
        trusted = (each for each in self._split.learning if each.trace_id not in self._suspects)
        return sum(not self._agrees(each, results) for each in trusted)

    def _agrees(self, labelled: Labelled, results: Results) -> bool:
        return all(
            is_same(_own_value(results[labelled.trace_id], name), labelled.values[name], kind)
            for name, kind in self._split.fields.items()
            if name in labelled.values
        )

    def _change(self, name: str, before: Results, after: Results) -> KappaChange:
        traces = {
            each.trace_id: Compared(
                each.values[name],
                _own_value(before[each.trace_id], name),
                _own_value(after[each.trace_id], name),
                each.task,
            )
            for each in self._split.held_out
            # An error that goes away on a second try is no gain of the guidelines.
            if name in each.values and not before[each.trace_id].error
        }
        return kappa_change(traces, self._split.fields[name])


def _own_value(result: Result, name: str) -> LabelValue | None:
    return opinion_of_result(result).view(alone=True).get(name)


def _now_passed(part: Sequence[Labelled], before: Results, after: Results) -> Iterator[NowPassed]:
    """In every decision, labelled or not."""
    for each in part:
        old, new = before[each.trace_id], after[each.trace_id]
        fields = [
            name for name in _DECISIONS if _own_value(new, name) and not _own_value(old, name)
        ]
        if fields and not old.error:
            verdict = model_verdict(old)
            critical = [d.reason for d in verdict.deductions if d.severity == "critical"]
            yield NowPassed(
                trace_id=each.trace_id,
                fields=fields,
                against_labels=any(each.values.get(name) is False for name in fields),
                reason=shorten(" ".join(critical) or verdict.summary, 200),
            )


def _is_estimating() -> bool:
    """A dry run cannot know whether a round helps, so it counts them all."""
    return current_run().dry_run and current_run().spend.requests > 0
