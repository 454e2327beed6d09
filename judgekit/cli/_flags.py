"""The flags that say what a run is, which `run` and `batch` share."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from judgekit.cli import _options as options
from judgekit.cli._options import COST, JUDGE
from judgekit.judges import DEFAULT_EXTRA_REQUESTS, DEFAULT_REQUEST_TOKENS
from judgekit.schema import InputError

_TRUST = options.panel("Trust")


@dataclass(frozen=True)
class RunFlags:
    traces: options.TracePaths
    out: Annotated[Path, Option(help="The run folder to write.", metavar="DIR")]
    suite: Annotated[Path | None, Option(help="A YAML file of rules.")] = None
    cases: Annotated[Path | None, Option(help="Cases, in place of the suite's.")] = None
    rubric: Annotated[
        str | None, Option(help="general, trajectory, investigation, support, or a file.")
    ] = None
    format: options.Format = None
    level: Annotated[
        Literal["trace", "thread"], Option(help="Judge each trace, or each thread.")
    ] = "trace"
    tag: Annotated[
        list[str] | None, Option(help="Judge only the cases with this tag. Repeatable.")
    ] = None
    fail_on: Annotated[
        Literal["veto", "failure"] | None, Option(help="Exit with 1 if there is one, or may be.")
    ] = None
    overwrite: options.Overwrite = False

    judge: options.Model = None
    api_base: options.ApiBase = None
    api_key_env: Annotated[
        str | None, JUDGE("The environment variable that holds that server's key.", "NAME")
    ] = None
    strategy: Annotated[Literal["segments", "whole"], JUDGE("Judge by stages, or in one call.")] = (
        "segments"
    )
    language: Annotated[str, JUDGE("The language of the explanations.")] = "English"
    prompts: Annotated[Path | None, JUDGE("A folder of your own templates.", "DIR")] = None
    max_request_tokens: Annotated[int, JUDGE("The budget of one request, without its answer.")] = (
        DEFAULT_REQUEST_TOKENS
    )
    max_extra_requests: Annotated[
        int, JUDGE("The most requests a trace for reading long text in parts.", "N")
    ] = DEFAULT_EXTRA_REQUESTS
    max_answer_tokens: Annotated[int | None, JUDGE("The longest answer.")] = None

    second_judge: Annotated[
        str | None, _TRUST("A second model, for a share of the traces.", "MODEL")
    ] = None
    second_api_base: Annotated[str | None, _TRUST("The address of its server.", "URL")] = None
    second_api_key_env: Annotated[
        str | None, _TRUST("The environment variable that holds its key.", "NAME")
    ] = None
    cross_check: Annotated[
        float | None, _TRUST("That share, from 0 to 1. By default, 0.1.", "SHARE")
    ] = None
    repeats: Annotated[int, _TRUST("Judge each trace N times, and take the median.", "N")] = 1
    calibration: Annotated[
        Path | None, _TRUST("A calibration of this judge, or a run folder that has one.")
    ] = None

    cache_dir: options.CacheDir = None
    price: Annotated[
        tuple[float, float] | None,
        COST("The first judge's dollars for a million tokens in, and out.", "IN OUT"),
    ] = None
    second_price: Annotated[
        tuple[float, float] | None, COST("The same, for the second judge.", "IN OUT")
    ] = None
    skip_failed: Annotated[
        bool, options.switch("--skip-failed", "Ask no model about traces that rules have failed.")
    ] = False

    def arguments(self, limits: dict[str, Any] | None = None, **settings: Any) -> dict[str, Any]:
        """Those of `evaluate`. `settings` are for both judges, and `limits` for the first."""
        for flag, value in (
            ("--cross-check", self.cross_check),
            ("--second-price", self.second_price),
            ("--second-api-key-env", self.second_api_key_env),
        ):
            if value is not None and not self.second_judge:
                raise InputError(f"{flag} is given, but no model. Name one with --second-judge.")
        settings |= self._named(
            "strategy language prompts max_request_tokens max_extra_requests max_answer_tokens "
            "cache_dir"
        )
        key = _key_in(self.api_key_env, "--api-key-env")
        first = {"price": self.price, "api_key": key, **settings, **(limits or {})}
        arguments = self._named(
            "out suite cases rubric level overwrite repeats calibration skip_failed"
        )
        arguments["judge"] = options.make_judge(self.judge, self.api_base, **first)
        if self.second_judge or self.second_api_base:
            key = _key_in(self.second_api_key_env, "--second-api-key-env")
            second = {"price": self.second_price, "api_key": key, **settings}
            arguments["second_judge"] = options.make_judge(
                self.second_judge, self.second_api_base, **second
            )
        if self.cross_check is not None:
            arguments["cross_check"] = self.cross_check
        return arguments | {"tags": self.tag or ()}

    def _named(self, names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names.split()}


def _key_in(variable: str | None, flag: str) -> str | None:
    if variable is None:
        return None
    if key := os.environ.get(variable, "").strip():
        return key
    # What was typed is not repeated: it may be the key itself.
    raise InputError(
        f"{flag} names an environment variable that is empty or not set. "
        f"Give the variable's name, not its value, as in {flag} MY_SERVER_KEY."
    )


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of `RunFlags` in place of the command's first parameter."""

    def expanded(**given: Any) -> None:
        flags = RunFlags(**{field.name: given.pop(field.name) for field in fields(RunFlags)})
        command(flags, **given)

    _, *own = inspect.signature(command).parameters.values()
    parameters = [*inspect.signature(RunFlags).parameters.values(), *own]
    vars(expanded)["__signature__"] = inspect.Signature(parameters)
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    expanded.__name__, expanded.__doc__ = command.__name__, command.__doc__
    return expanded
