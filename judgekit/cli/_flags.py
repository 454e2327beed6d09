"""The groups of flags that the commands which call a model share."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from judgekit.cli import _common as common
from judgekit.cli._common import COST, JUDGE, SPEED, key_values, option, switch
from judgekit.cli._suite_flags import flags_from_suite
from judgekit.judges import (
    DEFAULT_EXTRA_REQUESTS,
    DEFAULT_REQUEST_TOKENS,
    DEFAULT_SHARED_TOKENS,
    Judge,
)
from judgekit.llm import key_in, parse_options

Price = tuple[float, float] | None


@dataclass(frozen=True)
class JudgeFlags:
    """Which model judges, and how."""

    judge: common.Model = None
    api_base: common.ApiBase = None
    api_key_env: Annotated[
        str | None, option("NAME", "Environment variable that holds the API key.", JUDGE)
    ] = None
    options: Annotated[
        common.Options,
        key_values(
            "--option", "An argument for litellm, such as reasoning_effort=low. Repeatable.", JUDGE
        ),
    ] = None
    strategy: Annotated[
        Literal["segments", "whole"], option(None, "Judge by segment, or in one call.", JUDGE)
    ] = "segments"
    language: Annotated[str, option("NAME", "Language of the explanations.", JUDGE)] = "English"
    prompts: Annotated[Path | None, option("DIR", "Your own prompt templates.", JUDGE)] = None
    guidelines: Annotated[
        Path | None, option("FILE", "Guidelines for the judge, as align writes them.", JUDGE)
    ] = None
    max_request_tokens: Annotated[
        int, option("N", "Maximum input tokens in one request.", JUDGE)
    ] = DEFAULT_REQUEST_TOKENS
    max_shared_tokens: Annotated[
        int, option("N", "Segments share a request while their steps fit in this.", JUDGE)
    ] = DEFAULT_SHARED_TOKENS
    max_extra_requests: Annotated[
        int, option("N", "Maximum extra requests per trace, to read long text in parts.", JUDGE)
    ] = DEFAULT_EXTRA_REQUESTS
    max_answer_tokens: Annotated[
        int | None, option("N", "Maximum output tokens in one answer.", JUDGE)
    ] = None
    cache_dir: common.CacheDir = None
    price: Annotated[
        Price, option("IN OUT", "Dollars per million input and output tokens.", COST)
    ] = None

    def make(self, limits: "LimitFlags | None" = None) -> Judge:
        settings = asdict(self) | (limits.of_judge() if limits else {})
        settings["api_key"] = key_in(settings.pop("api_key_env"), "--api-key-env")
        settings["options"] = parse_options(self.options or [], "--option")
        return common.make_judge(settings.pop("judge"), **settings)


@dataclass(frozen=True)
class LimitFlags:
    """How much a command may spend, and how fast."""

    dry_run: Annotated[
        bool, switch("--dry-run", "Estimate requests, tokens and cost. Call no model.", COST)
    ] = False
    max_cost: Annotated[
        float | None, option("DOLLARS", "Stop before spending more than this.", COST)
    ] = None
    offline: Annotated[bool, switch("--offline", "Use only cached answers.", COST)] = False
    concurrency: common.Concurrency = None
    requests_per_minute: Annotated[
        float | None, option("N", "Request limit for the first judge.", SPEED)
    ] = None
    tokens_per_minute: Annotated[
        float | None, option("N", "Token limit for the first judge.", SPEED)
    ] = None
    timeout: Annotated[float, option("SECONDS", "Time limit for one request.", SPEED)] = 180
    retries: Annotated[int, option("N", "Retries after a temporary error.", SPEED)] = 7

    def of_judge(self) -> dict[str, Any]:
        """The arguments of `LLMJudge`."""
        return named(self, "concurrency requests_per_minute tokens_per_minute timeout retries")


def named(flags: object, names: str) -> dict[str, Any]:
    return {name: getattr(flags, name) for name in names.split()}


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give typer the fields of each parameter that is a dataclass, in its place.

    Where the command has --suite, the suite's judge settings fill the flags that were not typed.
    """
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}

    def expanded(context: typer.Context, **given: Any) -> None:
        if "suite" in given:
            sources = {name: context.get_parameter_source(name) for name in given}
            typed = {
                name for name, source in sources.items() if source and source.name != "DEFAULT"
            }
            given |= flags_from_suite(given, typed)
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    parameters = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in own.items()
        for each in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]
        )
    ]
    parameters.append(
        inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    )
    vars(expanded)["__signature__"] = inspect.Signature(parameters)
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    expanded.__name__, expanded.__doc__ = command.__name__, command.__doc__
    return expanded
