"""The arguments and options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from judgekit.judges import Judge, LLMJudge, RulesJudge
from judgekit.schema import RULES_JUDGE, InputError


def panel(title: str) -> Callable[..., Any]:
    """Makes options, from their help and the name of their value, for one part of `--help`."""
    return lambda help, metavar=None: Option(help=help, metavar=metavar, rich_help_panel=title)


def switch(flag: str, help: str) -> Any:
    return Option(flag, help=help, rich_help_panel="Cost")


JUDGE, COST, PACE = panel("The judge"), panel("Cost"), panel("Pace")

TracePaths = Annotated[list[Path], Argument(metavar="TRACES", help="Files or folders of traces.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Format = Annotated[str | None, Option(help="The traces' format. By default it is detected.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is there.")]

Model = Annotated[
    str | None, JUDGE("A litellm model, such as openai/gpt-4o. By default, rules.", "MODEL")
]
ApiBase = Annotated[str | None, JUDGE("The address of the model's server.", "URL")]
Concurrency = Annotated[int, PACE("The most requests at once.", "N")]
CacheDir = Annotated[Path | None, COST("Where answers are kept.", "DIR")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="OWN=NAME", help="Map a sheet's column, as Ticket=trace_id. Repeatable."
    ),
]
NoLabel = Annotated[
    list[str] | None,
    Option(metavar="WORD", help="A word that means no label, such as Unsure. Repeatable."),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def column_mapping(options: list[str] | None) -> dict[str, str]:
    mapping = {}
    for option in options or ():
        own, _, name = option.rpartition("=")
        if not own.strip() or not name.strip():
            raise InputError(f'--column is "{option}". Write it as "Ticket=trace_id".')
        mapping[own] = name
    return mapping


def make_judge(model: str | None, api_base: str | None, **settings: Any) -> Judge:
    if model and model != RULES_JUDGE:
        return LLMJudge(model, api_base=api_base, **settings)
    if api_base:
        raise InputError("an address is given, but no model. Name one, such as openai/my-model.")
    return RulesJudge()
