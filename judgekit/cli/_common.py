"""What the commands share: exit codes, printing, and options."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from rich.console import Console

from judgekit.judges import Judge, LLMJudge, RulesJudge
from judgekit.llm import takes_batches
from judgekit.report import plain, show_estimate
from judgekit.schema import RULES_JUDGE, InputError, Notice, Spend

# The sections of `--help`.
JUDGE, RELIABILITY, COST, SPEED = "Judge", "Reliability", "Cost", "Speed"


class Exit(IntEnum):
    DONE = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


def stdout() -> Console:
    return Console(highlight=False, markup=False, emoji=False)


def stderr() -> Console:
    return Console(highlight=False, markup=False, emoji=False, stderr=True)


def echo(text: object, style: str = "", err: bool = False) -> None:
    """Print without wrapping, so that paths and commands can be copied."""
    (stderr() if err else stdout()).print(plain(text, style), soft_wrap=True)


def echo_json(data: BaseModel) -> None:
    typer.echo(data.model_dump_json(indent=2, ensure_ascii=True))


def echo_estimate(spend: Spend, notices: list[Notice], *judges: str | None) -> None:
    models = (name for name in judges if name and name != RULES_JUDGE)
    show_estimate(spend, notices, stdout(), bool(spend.cost) and all(map(takes_batches, models)))


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def option(metavar: str | None, help: str, section: str | None = None, **settings: Any) -> Any:
    """An option that takes a value. Without a `metavar`, the help lists its choices."""
    return typer.Option(metavar=metavar, help=help, rich_help_panel=section, **settings)


def key_values(flag: str, help: str, section: str) -> Any:
    return typer.Option(flag, metavar="KEY=VALUE", help=help, rich_help_panel=section)


def switch(flag: str, help: str, section: str | None = None) -> Any:
    """An option that takes no value."""
    return typer.Option(flag, help=help, rich_help_panel=section)


TracePaths = Annotated[list[Path], argument("TRACES", "Files or folders of traces.")]
RunFolder = Annotated[Path, argument("RUN", "A run folder.")]
OutFile = Annotated[Path, option("FILE", "The file to write.")]
Format = Annotated[str | None, option("NAME", "Format of the traces. Detected by default.")]
Overwrite = Annotated[bool, switch("--overwrite", "Replace existing files.")]
AsJson = Annotated[bool, switch("--json", "Print only one JSON object.")]
Model = Annotated[
    str | None, option("MODEL", "A litellm model, such as openai/gpt-6-sol. Default: rules.", JUDGE)
]
ApiBase = Annotated[str | None, option("URL", "Address of the model's server.", JUDGE)]
Concurrency = Annotated[
    int | None, option("N", "Requests at once. By default it adapts to the server.", SPEED)
]
Options = list[str] | None
CacheDir = Annotated[Path | None, option("DIR", "Folder of cached model answers.", COST)]


def make_judge(model: str | None, api_base: str | None, **settings: Any) -> Judge:
    if model and model != RULES_JUDGE:
        return LLMJudge(model, api_base=api_base, **settings)
    if api_base:
        raise InputError("an address is given, but no model. Name one, such as openai/my-model.")
    if settings.get("options"):
        raise InputError("an option is given, but no model. Name one with --judge.")
    return RulesJudge()
