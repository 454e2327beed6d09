"""One trace in the terminal, by segment, with each deduction beside its step."""

from collections import defaultdict

from rich.console import Console
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from judgekit.report._terminal import plain
from judgekit.schema import RULES_JUDGE, Result, Step, Trace, advice, model_verdict, shorten

_STEP_LENGTH = 300
_DECISION_STYLE = {True: "bold green", False: "bold red", None: "bold yellow"}


def show_trace(trace: Trace, result: Result, console: Console, full: bool = False) -> None:
    console.print(plain(result.headline(), _DECISION_STYLE[result.passed]))
    for line in [*result.reasons, *result.unchecked]:
        console.print(plain(line))
    remarks = _remarks(trace, result)
    for number, segment in enumerate(result.segments, 1):
        first, last = segment.first_step, segment.last_step
        steps = f"step {first}" if first == last else f"steps {first} to {last}"
        console.print("", Rule(plain(f"{number}. {segment.stage}, {steps}", "bold"), align="left"))
        if segment.verdict and segment.verdict.summary and result.judge != RULES_JUDGE:
            console.print(plain(segment.verdict.summary, "italic"))
        if segment.cut:
            console.print(plain("Text was cut from the judge's request for these steps.", "yellow"))
        grid = Table.grid(padding=(0, 1))
        grid.add_column(justify="right", style="dim", width=len(str(len(trace.steps))))
        grid.add_column(style="cyan", width=12, overflow="fold")
        grid.add_column(overflow="fold")
        for step in trace.steps[segment.first_step - 1 : segment.last_step]:
            who = f"{step.kind}\n{step.agent}" if step.agent else step.kind
            grid.add_row(str(step.index), plain(who), _content(step, full))
            for remark in remarks[step.index]:
                grid.add_row("", "", remark)
        console.print(grid)
    console.print("", *remarks[None], sep="\n")
    if trace.error:
        console.print(plain(f"The run ended with: {shorten(trace.error, _STEP_LENGTH)}", "red"))
    if said := model_verdict(result).summary:
        console.print(plain(said, "italic"))
    for line in advice(result):
        console.print(plain(line))


def _content(step: Step, full: bool) -> Text:
    if full:
        return plain(step.content)
    parts = step.content.split("\n", 2) if step.tool else [step.content]
    return plain("\n".join(shorten(part, _STEP_LENGTH) for part in parts))


def _remarks(trace: Trace, result: Result) -> dict[int | None, list[Text]]:
    """By step; under `None`, those that name no step of the trace."""
    remarks: dict[int | None, list[Text]] = defaultdict(list)

    def add(step: int | None, text: str, style: str) -> None:
        remarks[step if trace.step(step) else None].append(plain(f"▲ {text}", style))

    if result.first_divergence:
        add(result.first_divergence.step, "first divergence", "bold red")
    for finding in result.findings:
        style = "yellow" if finding.advisory else "red"
        add(finding.step, f"[{finding.label}] {finding.message}", style)
    for deduction in model_verdict(result).deductions:
        quote = shorten(deduction.quote, _STEP_LENGTH)
        style = "yellow" if deduction.severity == "minor" else "red"
        add(deduction.step, f'[{deduction.label}] {deduction.reason}\n  "{quote}"', style)
    return remarks
