"""What `judgekit show` prints: a run's traces, or one trace with all that was found in it."""

from collections import defaultdict

from rich.console import Console
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from judgekit.analysis import main_fault
from judgekit.report import _wording as wording
from judgekit.report._reviews import Reviews
from judgekit.report._terminal import plain, show_list, table
from judgekit.schema import (
    ItemResult,
    ProblemCluster,
    Result,
    Step,
    Trace,
    advice,
    model_verdict,
    shorten,
)
from judgekit.store import StoredRun

_STEP_LENGTH = 300
_DECISION_STYLE = {True: "bold green", False: "bold red", None: "bold yellow"}


def show_traces(run: StoredRun, reviews: Reviews, console: Console) -> None:
    is_reviewed = bool(reviews.decisions or reviews.ties)

    def row(result: Result) -> tuple[str, ...]:
        people = [reviews.word(result.trace_id) or ""] * is_reviewed
        score = "" if result.score is None else f"{result.score:.1f}"
        reward = "" if (earned := reviews.reward(result)) is None else f"{earned:.2f}"
        why = fault.reason if (fault := main_fault(result)) else result.error or ""
        if reviews.is_waiting(result):
            doubt = " ".join(result.review_reasons) or "The raters are tied."
            why = f"In need of review: {doubt} {why}"
        return result.trace_id, result.decision, *people, score, reward, shorten(why, 120)

    decisions = ("Judge", "People") if is_reviewed else ("Decision",)
    console.print(table("Trace", *decisions, "Score", "Reward", "Why", rows=map(row, run)))


def show_trace(
    trace: Trace,
    result: Result,
    console: Console,
    full: bool = False,
    problem: ProblemCluster | None = None,
    reviews: Reviews | None = None,
) -> None:
    """Print a trace by segment, with each finding and deduction beside its step."""
    trace_id, reviews = result.trace_id, reviews or Reviews()
    console.print(plain(result.headline(), _DECISION_STYLE[result.passed]))
    for line in [*result.reasons, *result.unchecked]:
        console.print(plain(line))
    annotations = _annotations(trace, result)
    for number, segment in enumerate(result.segments, 1):
        first, last = segment.first_step, segment.last_step
        steps = f"step {first}" if first == last else f"steps {first} to {last}"
        console.print("", Rule(plain(f"{number}. {segment.stage}, {steps}", "bold"), align="left"))
        if segment.verdict and segment.verdict.summary and not result.by_rules:
            console.print(plain(segment.verdict.summary, "italic"))
        if segment.cut:
            console.print(plain("Text was cut from the judge's request for these steps.", "yellow"))
        grid = Table.grid(padding=(0, 1))
        grid.add_column(justify="right", style="dim", width=len(str(len(trace.steps))))
        grid.add_column(style="cyan", width=12, overflow="fold")
        grid.add_column(overflow="fold")
        for step in trace.steps[segment.first_step - 1 : segment.last_step]:
            who = f"{step.kind}\n{step.agent}" if step.agent else step.kind
            grid.add_row(str(step.index), plain(who), _step_text(step, full))
            for annotation in annotations[step.index]:
                grid.add_row("", "", annotation)
        console.print(grid)
    console.print("", *annotations[None], sep="\n")
    if trace.error:
        console.print(plain(f"The run ended with: {shorten(trace.error, _STEP_LENGTH)}", "red"))
    if summary := model_verdict(result).summary:
        console.print(plain(summary, "italic"))
    for line in _advice(result, problem, reviews):
        console.print(plain(line))
    show_list(console, "Checklist", list(map(_item_line, result.checklist)))
    show_list(console, "Raters' notes", reviews.notes.get(trace_id, []))
    if trace_id in reviews.ties:
        console.print(plain("The raters are tied, so there is no final decision.", "bold yellow"))
    elif word := reviews.word(trace_id):
        line = f"Final decision, by people: {word}. The judge's: {result.decision}."
        console.print(plain(line, "bold"))


def _advice(result: Result, problem: ProblemCluster | None, reviews: Reviews) -> list[str]:
    """A result's own advice, with what only its run knows: its problem's fix, and its review."""
    doubts = result.review_reasons if reviews.is_waiting(result) else []
    lines = advice(result.model_copy(update={"fix_target": None, "review_reasons": doubts}))
    if result.vetoed and (veto := main_fault(result)):
        lines.insert(0, f"Safety veto{f' at step {veto.step}' if veto.step else ''}: {veto.reason}")
    if problem:
        lines.append(f"Problem: {problem.title}")
    if fix := wording.fix(result, problem):
        lines.append(fix)
    reward = reviews.reward(result)
    return lines + ([] if reward is None else [f"Reward: {reward:.2f}."])


def _item_line(item: ItemResult) -> str:
    proof = f'\nstep {item.step}: "{shorten(item.quote, _STEP_LENGTH)}"' if item.quote else ""
    return f"[{item.label}] {item.item}{proof}"


def _step_text(step: Step, full: bool) -> Text:
    if full:
        return plain(step.content)
    parts = step.content.split("\n", 2) if step.tool else [step.content]
    return plain("\n".join(shorten(part, _STEP_LENGTH) for part in parts))


def _annotations(trace: Trace, result: Result) -> dict[int | None, list[Text]]:
    """By step; under `None`, those that name no step of the trace."""
    annotations: dict[int | None, list[Text]] = defaultdict(list)

    def add(step: int | None, text: str, style: str) -> None:
        annotations[step if trace.step(step) else None].append(plain(f"▲ {text}", style))

    if result.first_divergence:
        add(result.first_divergence.step, "first divergence", "bold red")
    for rank, cause in enumerate(result.root_causes, 1):
        add(cause.step, f"root cause, candidate {rank}", "red")
    for item in result.checklist:
        if item.step:
            add(item.step, f"[checklist, {item.label}] {item.item}", "green" if item.met else "red")
    for finding in result.findings:
        style = "yellow" if finding.advisory else "red"
        add(finding.step, f"[{finding.label}] {finding.message}", style)
    deductions = [("", each) for each in model_verdict(result).deductions]
    if (second := result.second_opinion) is not None:
        deductions += [("second judge: ", each) for each in model_verdict(second).deductions]
    for by, deduction in deductions:
        quote = shorten(deduction.quote, _STEP_LENGTH)
        style = "yellow" if deduction.severity == "minor" else "red"
        add(deduction.step, f'[{by}{deduction.label}] {deduction.reason}\n  "{quote}"', style)
    return annotations
