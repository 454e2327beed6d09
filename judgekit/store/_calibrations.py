"""A calibration on disk: in a run folder, or in a file of its own."""

from os import PathLike
from pathlib import Path

from judgekit.schema import Calibration, InputError
from judgekit.store._outputs import refuse_foreign
from judgekit.store._runs import CALIBRATION, read_stored
from judgekit.store._text import read_text, write_text


def save_calibration(
    calibration: Calibration, where: str | PathLike[str], overwrite: bool = False
) -> Path:
    """Write it to a file, or into a folder. Gives the file. It replaces only a calibration."""
    where = Path(where).expanduser()
    path = where / CALIBRATION if where.is_dir() else where
    if not overwrite:
        refuse_foreign(path, is_calibration, "a calibration")
    write_text(path, calibration.model_dump_json(indent=2))
    return path


def is_calibration(path: Path) -> bool:
    try:
        return bool(read_stored(Calibration, path))
    except InputError:
        return False


def load_calibration(where: str | PathLike[str]) -> Calibration | None:
    """The calibration of a file or a folder. `None` for a folder that has none."""
    path = Path(where).expanduser()
    if not path.is_dir():
        if not read_text(path).lstrip().startswith("{"):
            raise InputError("this is not a calibration. Make one with judgekit calibrate.", path)
        return read_stored(Calibration, path)
    return read_stored(Calibration, path / CALIBRATION) if (path / CALIBRATION).exists() else None
