"""Read and write a file of guidelines."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.schema import Guidelines
from judgekit.store._files import validated
from judgekit.store._suites import _YamlFile

GuidelinesLike = Guidelines | str | PathLike[str] | Mapping[str, Any]


def load_guidelines(source: GuidelinesLike) -> Guidelines:
    if isinstance(source, Guidelines | Mapping):
        return validated(Guidelines, source)
    file = _YamlFile(Path(source).expanduser())
    return file.validate(Guidelines, file.value)
