"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from judgekit.judges import Judge, LLMJudge, RulesJudge
from judgekit.schema import RULES_JUDGE, InputError


def _judging(help: str, **settings: Any) -> Any:
    return Option(help=help, rich_help_panel="The judge", **settings)


TracePaths = Annotated[
    list[Path], Argument(metavar="TRACES...", help="Files or folders of traces.")
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Format = Annotated[str | None, Option(help="The traces' format. By default it is detected.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is there.")]

Model = Annotated[
    str | None,
    _judging("A litellm model, such as openai/gpt-4o. By default, rules.", metavar="MODEL"),
]
ApiBase = Annotated[str | None, _judging("The address of the model's server.", metavar="URL")]
Strategy = Annotated[Literal["segments", "whole"], _judging("Judge by stages, or in one call.")]
Language = Annotated[str, _judging("The language of the explanations.")]
Prompts = Annotated[Path | None, _judging("A folder of your own templates.", metavar="DIR")]
Concurrency = Annotated[int, _judging("The most requests at once.", min=1)]
CacheDir = Annotated[Path | None, _judging("Where answers are kept.", metavar="DIR")]
MaxRequestTokens = Annotated[int, _judging("The budget of one request, without its answer.")]
MaxAnswerTokens = Annotated[int | None, _judging("The longest answer.", min=1)]
Timeout = Annotated[float, _judging("Seconds to wait for one reply.")]
Retries = Annotated[int, _judging("Further tries after a fault that can pass.")]


def make_judge(model: str | None, api_base: str | None, **settings: Any) -> Judge:
    if model and model != RULES_JUDGE:
        return LLMJudge(model, api_base=api_base, **settings)
    if api_base:
        raise InputError("an address is given, but no model. Name one, such as openai/my-model.")
    return RulesJudge()
