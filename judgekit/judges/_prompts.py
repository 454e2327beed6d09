"""Write the requests for one trace from the Jinja templates, each within the token budget."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

import jinja2

from judgekit.judges._excerpts import (
    SEGMENT_SHARE,
    Excerpt,
    ShownStep,
    StepTexts,
    clip,
    count_tokens,
    fit,
    piece,
    split,
    step_tokens,
)
from judgekit.llm import Messages
from judgekit.schema import (
    Brief,
    Evidence,
    Finding,
    InputError,
    JudgeError,
    Segment,
    SegmentVerdict,
    as_text,
    fingerprint,
)

# The templates' own words, beside the rubric; and the least that must be left for the trace.
_TEMPLATE_TOKENS = 1000
_LEAST_SPACE = 800
# Shares of the space. The rest, with what the steps leave over, is for the instructions and task.
_STEPS, _CONTEXT, _FINDINGS, _MISQUOTE, _INVALID = 0.5, 0.1, 0.04, 0.08, 0.04
_SETTING = 1 - _STEPS - _CONTEXT - _FINDINGS - _MISQUOTE - _INVALID
_FEWEST_STEPS = 0.15
_SHRINK_TO = 0.7
_REPEATED_REQUEST_LENGTH = 1000
_SETTING_NAMES = {
    "request": "the user's first request",
    "goal": "the goal",
    "success_criteria": "the success criteria",
    "reference": "the reference path",
    "instructions": "the agent's instructions",
    "tools": "the agent's tools",
    "ending": "the error that ended the run",
}
# The answer check is on the rules' side. Guidelines and causes are no part of judging a trace.
_NOT_JUDGING = ("answer", "align", "causes")
_NEEDED = {
    "segment.j2": (r"\{[{%][^}]*\bsegments\b", "ask for a verdict on each of `segments`"),
    "parts.j2": (r"macro\s+segment_answer\b", "have the macro `segment_answer`"),
    "aggregate.j2": (
        r"\A(?!(?s:.*)parts\.segment_keys)",
        "use `segment_answer`, not `segment_keys`",
    ),
}
_END_OF_SHARED = uuid4().hex


class Templates:
    """judgekit's own templates, and a user's in their place."""

    def __init__(self, folder: str | PathLike[str] | None = None) -> None:
        self._folder = Path(folder).expanduser() if folder else None
        sources = _templates_in(Path(str(files("judgekit.prompts"))))
        own: dict[str, str] = {}
        if self._folder:
            own = _templates_in(self._folder)
            if not own.keys() & sources.keys():
                cause = f"no template to override. Give one of these names: {', '.join(sources)}."
                raise InputError(cause, self._folder)
        judging = {
            name: text for name, text in sources.items() if not name.startswith(_NOT_JUDGING)
        }
        judging |= {name: text for name, text in own.items() if not name.startswith("causes")}
        self.fingerprint = fingerprint(judging)
        self._environment = _environment(tuple((sources | own).items()))
        # A user's own standards are for the aggregate judge too, unless it has its own prompt.
        has_one_system = "system.j2" in own and "aggregate_system.j2" not in own
        self.aggregate_system = "system.j2" if has_one_system else "aggregate_system.j2"
        outdated = {
            name: f"{name} must {what}."
            for name, (needed, what) in _NEEDED.items()
            if name in own and not re.search(needed, own[name])
        }
        if outdated:
            raise InputError(
                f"{' '.join(outdated.values())} Copy judgekit's current {', '.join(outdated)} "
                f"from {files('judgekit.prompts')}, and make your changes again.",
                self._folder,
            )

    def render(self, name: str, **values: Any) -> str:
        try:
            return self._environment.get_template(name).render(values).strip()
        except jinja2.TemplateError as error:
            path = (self._folder or Path()) / (getattr(error, "name", None) or name)
            cause = f"the template cannot be used: {error}."
            raise InputError(cause, path, getattr(error, "lineno", None)) from None


@lru_cache(maxsize=8)
def _environment(sources: tuple[tuple[str, str], ...]) -> jinja2.Environment:
    """Shared between judges, as compiling the templates takes longer than rendering a trace."""
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(dict(sources)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"fence": _fence, "json": partial(json.dumps, ensure_ascii=False)}
    return environment


def _templates_in(folder: Path) -> dict[str, str]:
    paths = sorted(folder.glob("*.j2"))
    try:
        return {path.name: path.read_text("utf-8-sig") for path in paths}
    except UnicodeDecodeError:
        raise InputError("a template is not UTF-8 text. Save it as UTF-8.", folder) from None


def _fence(text: str) -> str:
    """Tags that carry the text's own hash, which the text therefore cannot hold."""
    mark = fingerprint(text, length=8)
    return f"<data {mark}>\n{text.strip()}\n</data {mark}>"


@dataclass(frozen=True)
class Prompt:
    """A request's messages, as the templates give them."""

    messages: Messages
    shared_length: int
    cuts: tuple[str, ...] = ()
    """The texts of which no request shows all, such as "step 4"."""
    is_whole: bool = False
    """It shows every step of the trace."""

    @property
    def tokens(self) -> int:
        return sum(count_tokens(message["content"]) for message in self.messages)


class PromptWriter:
    def __init__(
        self, brief: Brief, templates: Templates, language: str, budget: int, guidelines: str = ""
    ) -> None:
        self._brief = brief
        self._templates = templates
        self._language = language
        self._budget = budget
        self._texts = StepTexts(brief.trace)
        self._guidelines = guidelines
        self._system = self._system_from("system.j2")
        names = count_tokens(as_text(list(brief.rubric.dimensions)))
        items = _tokens_in(f"item_00: {each.item}\n" for each in brief.checklist)
        self._space = budget - count_tokens(self._system) - _TEMPLATE_TOKENS - 4 * names - items
        if self._space < _LEAST_SPACE:
            raise JudgeError(
                f"A request of {budget} tokens has no room for the trace beside the rubric. "
                "Raise max_request_tokens (--max-request-tokens), or use a larger model."
            )
        self.capacity = min(int(budget * SEGMENT_SHARE), self._share(_STEPS))
        """The tokens that one segment's own steps may take."""

    def smaller_than(self, tokens: int) -> "PromptWriter":
        """A writer for a model that found a request of this size too long."""
        budget = int(_SHRINK_TO * min(self._budget, tokens + _TEMPLATE_TOKENS))
        return PromptWriter(self._brief, self._templates, self._language, budget, self._guidelines)

    @property
    def capacity_with_full_instructions(self) -> int:
        """The capacity at which the instructions and task fit whole, if the steps get enough."""
        left = self._share(_SETTING + _STEPS) - _tokens_in(self._setting.values())
        return min(left, self.capacity) if left >= self._share(_FEWEST_STEPS) else self.capacity

    def for_segments(self, group: list[Segment], capacity: int, most: int) -> list[Prompt]:
        """One request, or up to `most`: each part of the setting beside each of the steps."""
        own = span(group)
        space = self._share(_SETTING + _STEPS)
        settings = self._setting_parts(own, space - min(capacity, self.tokens_of(own)), most)
        space -= max(sum(text.tokens for text in setting.values()) for setting in settings)
        parts = self._texts.own_steps(own, space, most // len(settings))
        context = self._texts.earlier_steps(own, self._share(_CONTEXT))
        covers_all = own.first_step == 1 and own.last_step == len(self._brief.trace.steps)
        values = {"context": context, "segments": group}
        is_whole = covers_all and len(settings) == len(parts) == 1
        return [
            self._with_steps("segment.j2", own, setting, steps, is_whole, **values)
            for setting in settings
            for steps in parts
        ]

    def for_whole(self, whole: Segment) -> Prompt | None:
        """`None` where the steps are too many to show even a line of each."""
        space, size = self._share(_SETTING + _STEPS + _CONTEXT), self.tokens_of(whole)
        (setting,) = self._setting_parts(whole, max(self._share(_SETTING), space - size), 1)
        space -= sum(text.tokens for text in setting.values())
        if space < min(50 * whole.last_step, size):
            return None
        (steps,) = self._texts.own_steps(whole, space, 1)
        return self._with_steps("whole.j2", whole, setting, steps, is_whole=True)

    def for_aggregate(
        self, judged: list[Segment], is_final: bool, items: Sequence[str] = ()
    ) -> Prompt:
        """The task, the findings, the verdicts and the open `items`. Nothing else of the trace."""
        texts = [_for_aggregate(s.verdict) for s in judged if s.verdict]
        excerpts = fit(texts, self._share(_STEPS + _CONTEXT) - 30 * len(texts))
        verdicts = [
            {"first_step": s.first_step, "last_step": s.last_step, "stage": s.stage, "text": text}
            for s, text in zip(judged, excerpts, strict=True)
        ]
        covered = range(judged[0].first_step, judged[-1].last_step + 1)
        findings = [f for f in self._brief.findings if is_final or f.step in covered]
        task = self._task()
        prompt = self._render(
            "aggregate.j2",
            self._system_from(self._templates.aggregate_system),
            checklist=items,
            setting=dict(zip(task, fit(list(task.values()), self._share(_SETTING)), strict=True)),
            verdicts=verdicts,
            findings=self._findings(findings),
            is_final=is_final,
        )
        is_cut = any(excerpt.cut for excerpt in excerpts)
        return replace(prompt, cuts=("the segments' verdicts",) if is_cut else ())

    def after_invalid(self, reply: str, error: str, attempt: int) -> Messages:
        request = self._templates.render("invalid.j2", fault=error, attempt=attempt)
        return self._follow_up(reply, request, self._share(_INVALID))

    def after_misquotes(self, answer: str, misquotes: list[Evidence]) -> Messages:
        space = self._share(_MISQUOTE)
        quotes = fit([misquote.quote for misquote in misquotes], space // 3)
        listed = [{"step": m.step, "quote": q.head} for m, q in zip(misquotes, quotes, strict=True)]
        return self._follow_up(
            answer, self._templates.render("misquote.j2", misquotes=listed), space
        )

    def _follow_up(self, reply: str, request: str, space: int) -> Messages:
        said = clip(reply, space - count_tokens(request))
        return [
            # Some providers refuse an empty message.
            {"role": "assistant", "content": said.head + ("…" + said.tail) * bool(said.cut) or "…"},
            {"role": "user", "content": request},
        ]

    def _with_steps(
        self,
        template: str,
        segment: Segment,
        setting: dict[str, Excerpt],
        steps: list[ShownStep],
        is_whole: bool,
        **values: Any,
    ) -> Prompt:
        findings = [
            finding
            for finding in self._brief.findings
            if finding.step in segment or (finding.step is None and is_whole)
        ]
        prompt = self._render(
            template,
            self._system,
            checklist=[each.item for each in self._brief.checklist],
            is_whole=is_whole,
            segment=segment,
            setting=setting,
            steps=steps,
            is_last=segment.last_step == len(self._brief.trace.steps),
            findings=self._findings(findings),
            ending=setting["ending"],
            **values,
        )
        cuts = [_SETTING_NAMES[name] for name, text in setting.items() if text.cut]
        cuts += [f"step {step.index}" for step in steps if step.text.cut]
        return replace(prompt, cuts=tuple(cuts), is_whole=is_whole)

    def _render(self, template: str, system: str, **values: Any) -> Prompt:
        dimensions = self._brief.rubric.dimensions
        shared, _, own = self._templates.render(
            template,
            dimensions=list(dimensions),
            with_minimum=[name for name, each in dimensions.items() if each.minimum],
            end_of_shared=_END_OF_SHARED,
            **values,
        ).rpartition(_END_OF_SHARED)
        if values.get("checklist") and "item_1" not in shared + own:
            raise InputError(
                f"your {template} does not show the checklist. Add parts.checklist(checklist) "
                "and parts.checklist_key(checklist), as judgekit's own template has them."
            )
        messages = {"system": system, "user": shared + own}
        return Prompt([{"role": r, "content": text} for r, text in messages.items()], len(shared))

    def _system_from(self, template: str) -> str:
        """The guidelines are added by code, so that a user's own template cannot lose them."""
        text = self._templates.render(template, rubric=self._brief.rubric, language=self._language)
        return f"{text}\n\n{self._guidelines}".strip()

    def _task(self) -> dict[str, str]:
        trace, case = self._brief.trace, self._brief.case
        return {
            "request": trace.request.content if trace.request else "",
            "goal": case.goal or "",
            "success_criteria": "\n".join(case.success_criteria),
            "reference": "\n".join(
                f"{c.tool}({as_text(c.arguments)})" for c in case.reference or []
            ),
        }

    @cached_property
    def _setting(self) -> dict[str, str]:
        """The task, and the agent's instructions and tools."""
        trace = self._brief.trace
        tools = "\n".join(as_text(tool.model_dump(exclude_none=True)) for tool in trace.tools)
        return self._task() | {"instructions": trace.instructions or "", "tools": tools}

    def _setting_parts(self, own: Segment, space: int, most: int) -> list[dict[str, Excerpt]]:
        texts, request = dict(self._setting), self._brief.trace.request
        is_last = own.last_step == len(self._brief.trace.steps)
        texts["ending"] = (self._brief.trace.error or "") if is_last else ""
        if request and request.index > own.last_step:
            texts["request"] = ""
        elif request and request.index in own and _tokens_in(texts.values()) > space:
            # It is read in full as a step.
            texts["request"] = piece(texts["request"], 0, _REPEATED_REQUEST_LENGTH)
        parts = split(list(texts.values()), space, most)
        return [dict(zip(texts, part, strict=True)) for part in parts]

    def _findings(self, findings: list[Finding]) -> Excerpt:
        severest_first = sorted(findings, key=lambda finding: finding.advisory)
        return clip("\n".join(map(str, severest_first)), self._share(_FINDINGS * 3 / 4))

    def tokens_of(self, segment: Segment) -> int:
        return sum(
            map(step_tokens, self._brief.trace.steps[segment.first_step - 1 : segment.last_step])
        )

    def _share(self, share: float) -> int:
        return int(self._space * share)


def span(segments: list[Segment]) -> Segment:
    """Neighbours as one segment."""
    return segments[0].model_copy(update={"last_step": segments[-1].last_step})


def _for_aggregate(verdict: SegmentVerdict) -> str:
    """Without what is empty or usual."""

    def lean(entry: Any) -> Any:
        usual = {"verified": True, "repaired": False, "explained": False, "what": ""}
        is_object = isinstance(entry, dict)
        return (
            {k: v for k, v in entry.items() if (k, v) not in usual.items()} if is_object else entry
        )

    fields = verdict.model_dump(exclude={"scores", "checklist"})
    return as_text(
        {
            name: [*map(lean, value)] if isinstance(value, list) else value
            for name, value in fields.items()
            if value
        }
    )


def _tokens_in(texts: Iterable[str]) -> int:
    return sum(map(count_tokens, texts))
