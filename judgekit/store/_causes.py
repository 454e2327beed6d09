"""Read and write a file of causes."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from judgekit.schema import Cause, InputError, fingerprint
from judgekit.schema._causes import Causes
from judgekit.store._files import file_errors, read_text, validated, write_text
from judgekit.store._runs import is_run_folder
from judgekit.store._suites import YamlFile

CausesLike = str | PathLike[str] | Sequence[Cause | Mapping[str, Any]]
CAUSES = "causes.yaml"
CAUSE_FILES = re.compile(r"causes(-\d+)?\.yaml")
_CHECKSUM = "# checksum: "
_HEADING = """\
# Why the agent fails. Give this file to later runs with --causes, and compare counts each cause.
# You can reword, add and delete causes. Keep the id of one that you rename; a new one needs none.
"""


def causes_path(source: object) -> Path | None:
    """The file, where the causes are given as one or as a run folder."""
    if not isinstance(source, str | PathLike):
        return None
    path = Path(source).expanduser()
    return path / CAUSES if is_run_folder(path) else path


def load_causes(source: CausesLike) -> list[Cause]:
    if not (path := causes_path(source)):
        return validated(Causes, source).causes
    file = YamlFile(path)
    if not isinstance(file.value, dict | list):
        raise InputError('it holds no causes. Start each with "- name:" on a new line.', path)
    return file.validate(Causes, file.value).causes


def save_causes(causes: list[Cause], folder: Path, given: Path | None) -> Path:
    """Write them into a run folder, beside any file that was edited or that the run was given."""
    data = {"causes": [cause.model_dump(exclude_defaults=True) for cause in causes]}
    text = _HEADING + yaml.safe_dump(data, allow_unicode=True, sort_keys=False, width=math.inf)
    text += f"{_CHECKSUM}{fingerprint(text)}\n"

    def is_free(path: Path) -> bool:
        if not os.path.lexists(path):
            return True
        return is_unedited_causes(path) and (read_text(path) == text or not _is(path, given))

    paths = (folder / (CAUSES if n == 1 else f"causes-{n}.yaml") for n in count(1))
    write_text(path := next(filter(is_free, paths)), text)
    return path


def remove_causes(folder: Path, given: Path | None) -> None:
    """Delete the files that an earlier run wrote, and that nobody has edited."""
    with file_errors(folder, "written"):
        for path in folder.glob("causes*.yaml"):
            if is_unedited_causes(path) and not _is(path, given):
                path.unlink()


def is_unedited_causes(path: Path) -> bool:
    if CAUSE_FILES.fullmatch(path.name):
        with suppress(InputError):
            text, _, checksum = read_text(path).rpartition(_CHECKSUM)
            return checksum.strip() == fingerprint(text)
    return False


def _is(path: Path, given: Path | None) -> bool:
    return given is not None and path.resolve() == given.resolve()
