"""The file in which a probe is kept."""

from os import PathLike
from pathlib import Path

from judgekit.schema import InputError, Probe
from judgekit.store._files import refuse_foreign
from judgekit.store._runs import read_if_valid, read_stored

PROBE = "probe.json"
ProbeLike = Probe | str | PathLike[str]


def load_probe(given: ProbeLike) -> Probe:
    """The probe that `probe(out=folder)` or `judgekit probe` wrote, from its folder or its file."""
    if isinstance(given, Probe):
        return given
    path = Path(given).expanduser()
    if path.is_dir() and not (path / PROBE).is_file():
        raise InputError(f"it holds no {PROBE}. Make one with judgekit probe.", path)
    return read_stored(Probe, path / PROBE if path.is_dir() else path)


def earlier_probe(folder: Path) -> Probe | None:
    """The folder's probe, if any. A file of that name that is no probe is refused."""
    earlier = read_if_valid(Probe, folder / PROBE)
    refuse_foreign(folder / PROBE, lambda _: earlier is not None, "a probe")
    return earlier
