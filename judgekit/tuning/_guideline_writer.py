"""Have a model write guidelines from the disputes between a judge and the raters."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from pydantic import ConfigDict, Field, ValidationError

from judgekit.agreement import opinion_of_result
from judgekit.judges import Excerpt, LLMJudge, clip, fit
from judgekit.llm import AnswerFormat, InvalidAnswerError, object_schema
from judgekit.schema import (
    ANSWER_KEY,
    Case,
    Example,
    Guideline,
    Guidelines,
    LabelValue,
    Model,
    Result,
    SuspectLabel,
    Trace,
    as_text,
    describe_invalid,
    label_text,
    model_verdict,
)
from judgekit.store import StoredRun
from judgekit.tuning._split import Labelled, Split

_MOST_GUIDELINES, _MOST_EXAMPLES, _MOST_TRACES = 8, 4, 24
_LONGEST_TEXT = 1000
_TEMPLATE_TOKENS, _FEWEST_TOKENS_A_TRACE = 1500, 1200
# Shares of the space. The rest is for the traces.
_INSTRUCTIONS, _RUBRIC, _GUIDELINES = 0.1, 0.04, 0.06
_HIDDEN = "[answer key]"
_WORD_OF_A_KEY = re.compile(r"\d\d|\w.*\w.*\w|[^\x00-\x7f]{2}")
# A number of up to three digits is more often a limit that a guideline has to name.
_ID_OR_AMOUNT = re.compile(r"^(?!\d{1,3}$).*\d")
_VERDICT_WORDS = ("yes", "true", "false", "pass", "fail")
_TEXT = {"type": "string"}


@dataclass(frozen=True)
class Lesson:
    """A labelled trace of the part to learn from, with the judge's latest result."""

    labelled: Labelled
    result: Result
    is_disputed: bool
    was_disputed: bool
    """Before any guideline was written."""


@dataclass(frozen=True)
class Draft:
    guidelines: list[Guideline]
    examples: list[Example]
    suspects: list[SuspectLabel]


class _Said(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    text: str = Field(min_length=1, max_length=_LONGEST_TEXT)


class _AboutTrace(_Said):
    trace: str


class _Written(_Said):
    traces: list[str]


class _Answer(Model):
    suspect_labels: list[_AboutTrace] = Field(default_factory=list)
    guidelines: list[_Written]
    examples: list[_AboutTrace] = Field(default_factory=list)


class GuidelineWriter:
    """It is given only the part to learn from, and of the answer keys nothing."""

    def __init__(
        self, judge: LLMJudge, run: StoredRun, split: Split, redact: Callable[[str], str]
    ) -> None:
        self._judge, self._run, self._fields, self._redact = judge, run, split.fields, redact
        self._labels = {each.trace_id: each.values for each in split.learning}
        self._traces = {key: run.traces[key] for key in self._labels}
        self._keys = _answer_keys([run[key].case for key in self._labels], self._traces.values())
        self._space = judge.settings["max_request_tokens"] - _TEMPLATE_TOKENS

    async def write(
        self,
        lessons: Sequence[Lesson],
        last: Draft | None,
        pass_mark: float,
        suspects: Collection[str],
    ) -> Draft:
        """New guidelines, or a revision of `last`. The judge's own stay as they are."""
        space = self._share(1 - _INSTRUCTIONS - _RUBRIC - _GUIDELINES)
        shown = _chosen(lessons, max(1, min(_MOST_TRACES, space // _FEWEST_TOKENS_A_TRACE)))
        # A dispute gets twice the space of a trace that is only there for contrast.
        unit = space // sum(1 + each.is_disputed for each in shown)
        traces = [self._shown(each, unit * (1 + each.is_disputed)) for each in shown]
        prompts = (self._traces[each.labelled.trace_id].instructions for each in shown)
        rubric = self._run.manifest.rubric.dimensions
        kept = self._judge.guidelines or Guidelines()
        ids = {*(each["id"] for each in traces), *_named_in(last)}
        answer = await self._judge.ask(
            "align",
            _answer_format(sorted(ids)),
            fields=list(self._fields),
            pass_mark=pass_mark,
            rubric=self._cut([f"{n}: {d.description}" for n, d in rubric.items()], _RUBRIC),
            instructions=self._cut(list(dict.fromkeys(filter(None, prompts))), _INSTRUCTIONS),
            kept=self._cut([self._redact(each.text) for each in kept.guidelines], _GUIDELINES),
            last=last,
            traces=traces,
            most_guidelines=_MOST_GUIDELINES,
            most_examples=_MOST_EXAMPLES,
        )
        return self._draft(answer, ids, suspects)

    def _shown(self, lesson: Lesson, space: int) -> dict[str, Any]:
        labelled, verdict = lesson.labelled, model_verdict(lesson.result)
        view = opinion_of_result(lesson.result).view(alone=True)
        faults = [f"step {d.step}, {d.severity}: {d.reason}" for d in verdict.deductions]
        unmet = (each for each in lesson.result.checklist if each.required and each.met is False)
        faults += [f"a required item is not met, which fails the process: {x.item}" for x in unmet]
        notes, reasons = fit(
            ["\n".join(map(self._clean, labelled.notes)), "\n".join([verdict.summary, *faults])],
            space // 3,
        )
        return {
            "id": labelled.trace_id,
            "is_disputed": lesson.is_disputed,
            "was_disputed": lesson.was_disputed,
            "labels": _in_words(labelled.values, labelled.values),
            "verdict": _in_words(view, labelled.values),
            "notes": _as_text(notes),
            "reasons": _as_text(reasons),
            "steps": _steps(self._traces[labelled.trace_id], space - notes.tokens - reasons.tokens),
        }

    def _draft(self, answer: _Answer, ids: set[str], earlier: Collection[str]) -> Draft:
        suspects = [
            SuspectLabel(trace_id=each.trace, reason=self._clean(each.text))
            for each in answer.suspect_labels
            if each.trace in ids
        ]
        trusted = ids - {*earlier, *(each.trace_id for each in suspects)}
        guidelines = [
            Guideline(text=self._clean(each.text), traces=sources)
            for each in answer.guidelines
            if (sources := sorted(trusted.intersection(each.traces)))
        ]
        examples = [
            Example(
                situation=self._clean(each.text),
                decision=_in_words(labels, [name for name in self._fields if name in labels]),
                trace=each.trace,
            )
            for each in answer.examples
            if each.trace in trusted and (labels := self._labels[each.trace])
        ]
        return Draft(guidelines[:_MOST_GUIDELINES], examples[:_MOST_EXAMPLES], suspects)

    def _clean(self, text: str) -> str:
        text = " ".join(self._redact(text).split())
        return self._keys.sub(_HIDDEN, text) if self._keys else text

    def _cut(self, texts: list[str], share: float) -> str:
        return _as_text(clip("\n\n".join(texts), self._share(share)))

    def _share(self, share: float) -> int:
        return int(self._space * share)


def _chosen(lessons: Sequence[Lesson], most: int) -> list[Lesson]:
    """The disputes, and for contrast up to a third of agreed traces. Those with notes first."""
    ranked = sorted(lessons, key=lambda each: (not each.was_disputed, not each.labelled.notes))
    disputed = [each for each in ranked if each.is_disputed]
    agreed = [each for each in ranked if not each.is_disputed]
    # A dispute that a guideline caused shows what to revise.
    disputed.sort(key=lambda each: each.was_disputed)
    disputed = _of_each_label(disputed)[: most - min(len(agreed), most // 3)]
    return disputed + _of_each_label(agreed)[: most - len(disputed)]


def _of_each_label(lessons: list[Lesson]) -> list[Lesson]:
    """One of each combination of decisions in turn, so that a rare one is shown too."""
    groups: dict[tuple[LabelValue, ...], list[Lesson]] = {}
    for each in lessons:
        decisions = tuple(v for v in each.labelled.values.values() if isinstance(v, bool))
        groups.setdefault(decisions, []).append(each)
    places = [(place, each) for group in groups.values() for place, each in enumerate(group)]
    return [each for _, each in sorted(places, key=lambda pair: pair[0])]


def _steps(trace: Trace, space: int) -> str:
    """A step's later lines are indented, so that its text cannot pass for another step."""
    contents = [step.content.replace("\n", "\n  ") for step in trace.steps]
    excerpts = fit(contents, max(space - 10 * len(contents), 30 * len(contents)))
    lines = [
        f"[step {step.index}] {step.kind}: {_as_text(excerpt)}"
        for step, excerpt in zip(trace.steps, excerpts, strict=True)
    ]
    return _as_text(clip("\n".join(lines), space))


def _as_text(text: Excerpt) -> str:
    return text.head + f" [… {text.cut} characters cut …] {text.tail}" * bool(text.cut)


def _in_words(values: Mapping[str, LabelValue], names: Collection[str]) -> str:
    return ", ".join(f"{name}: {label_text(values.get(name, 'undecided'))}" for name in names)


def _named_in(draft: Draft | None) -> list[str]:
    return (
        Guidelines(guidelines=draft.guidelines, examples=draft.examples).sources().traces
        if draft
        else []
    )


def _answer_keys(cases: Sequence[Case | None], traces: Collection[Trace]) -> re.Pattern[str] | None:
    """Finds the expected answers, and the ids and amounts of expected calls and states.

    Not what the agent's instructions and tools say anyway, nor "no" or "4", which tell nothing.
    """
    public = " ".join(
        {as_text([t.instructions, [x.model_dump() for x in t.tools]]) for t in traces}
    )
    keys = {key.strip() for case in filter(None, cases) for key in _values_of_key(case)}
    words = [
        key
        for key in sorted(keys, key=lambda key: (-len(key), key))
        if _WORD_OF_A_KEY.search(key)
        and key.lower() not in _VERDICT_WORDS
        and not _finder([key]).search(public)
    ]
    return _finder(words) if words else None


def _values_of_key(case: Case) -> Iterator[str]:
    for name, value in case.model_dump(include={*ANSWER_KEY, "key_facts"}).items():
        is_data = name in ("expected_actions", "expected_state")
        yield from (x for x in _leaves(value) if not is_data or _ID_OR_AMOUNT.search(x))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield label_text(value)


def _finder(words: list[str]) -> re.Pattern[str]:
    choices = "|".join(r"\s+".join(map(re.escape, word.split())) for word in words)
    return re.compile(rf"(?<![a-z0-9])(?:{choices})(?![a-z0-9])", re.IGNORECASE)


def _answer_format(ids: list[str]) -> AnswerFormat[_Answer]:
    trace = {"type": "string", "enum": ids}
    about_traces = {"type": "array", "items": object_schema(trace=trace, text=_TEXT)}
    written = object_schema(text=_TEXT, traces={"type": "array", "items": trace})
    schema = object_schema(
        analysis=_TEXT,
        suspect_labels=about_traces,
        guidelines={"type": "array", "items": written},
        examples=about_traces,
    )

    def placeholder() -> _Answer:
        return _Answer(guidelines=[_Written(text=uuid4().hex + " a" * 400, traces=ids)])

    return AnswerFormat("guidelines", schema, partial(_read, ids=ids), placeholder)


def _read(answer: dict[str, Any], ids: list[str]) -> _Answer:
    try:
        read = _Answer.model_validate({k: v for k, v in answer.items() if v is not None})
    except ValidationError as error:
        raise InvalidAnswerError(describe_invalid(error)) from None
    if any(set(ids).isdisjoint(each.traces) for each in read.guidelines):
        raise InvalidAnswerError(f"each guideline needs its traces, from {as_text(ids)}.")
    return read
