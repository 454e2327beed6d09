"""The table of platforms. Each one's client is imported on first use."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice
from typing import TypeVar

from judgekit.integrations._platform import BATCH, Platform
from judgekit.schema import InputError, require_one_of

T = TypeVar("T")
PLATFORMS = {
    "langfuse": "Langfuse",
    "langsmith": "LangSmith",
    "mlflow": "MLflow",
    "phoenix": "Phoenix",
}
"""By the name of its module and its extra, the name of each platform's class."""


def platform_name(typed: str) -> str:
    name = typed.strip().lower()
    require_one_of("platform", name, PLATFORMS)
    return name


def connect(platform: str, project: str) -> Platform:
    name = platform_name(platform)
    try:
        module = import_module(f"judgekit.integrations._{name}")
    except ImportError as error:  # The client is missing, or too old.
        hint = f'pip install "agent-judgekit[{name}]"'
        raise InputError(f"{PLATFORMS[name]} needs an extra: {hint}") from error
    connected: Platform = getattr(module, PLATFORMS[name])(project)
    return connected


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, BATCH)):
        yield batch
