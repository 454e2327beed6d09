"""Read and write a file of guidelines."""

import math
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from judgekit.schema import Guidelines, InputError, fingerprint
from judgekit.store._files import read_text, refuse_foreign, validated, write_text
from judgekit.store._suites import YamlFile

GuidelinesLike = Guidelines | str | PathLike[str] | Mapping[str, Any] | Sequence[str]
_CHECKSUM = "# checksum: "
_CUT = re.compile(r" #\w")


def load_guidelines(source: GuidelinesLike) -> Guidelines:
    if not isinstance(source, str | PathLike):
        return validated(Guidelines, source)
    file = YamlFile(Path(source).expanduser())
    if not isinstance(file.value, dict | list):
        raise InputError('it holds no guidelines. Start each with "- " on a new line.', file.path)
    _require_whole_sentences(file.path)
    return file.validate(Guidelines, file.value)


def _require_whole_sentences(path: Path) -> None:
    """To YAML, "It may skip check #2 only if asked" ends after "check"."""
    text = read_text(path)
    for token in yaml.scan(text):
        is_plain = isinstance(token, yaml.ScalarToken) and token.plain
        if is_plain and _CUT.match(text, token.end_mark.index):
            cause = 'YAML reads the text from " #" on as a comment. Put the sentence in quotes.'
            raise InputError(cause, path, token.end_mark.line + 1)


def save_guidelines(
    guidelines: Guidelines, path: Path, comments: Sequence[str], overwrite: bool = False
) -> None:
    """The checksum is in the file itself, so that edits are known in any copy of it."""
    data = guidelines.model_dump(exclude_defaults=True)
    text = "".join(f"# {' '.join(line.split())}\n" for line in comments)
    text += yaml.safe_dump(
        data, allow_unicode=True, sort_keys=False, default_flow_style=None, width=math.inf
    )
    require_unedited_guidelines(path, overwrite)
    write_text(path, f"{text}{_CHECKSUM}{fingerprint(text)}\n")


def require_unedited_guidelines(path: Path, overwrite: bool) -> None:
    """Raises if writing there would lose what a person wrote."""
    if path.is_dir():
        raise InputError("this is a folder. Name a file, such as guidelines.yaml.", path)
    if not overwrite:
        refuse_foreign(path, _is_unedited, "an unedited file of guidelines")


def _is_unedited(path: Path) -> bool:
    text, _, checksum = read_text(path).rpartition(_CHECKSUM)
    return checksum.strip() == fingerprint(text)
