"""Baseline files: JSON with one line a task, so that a diff shows which tasks changed."""

import json
from pathlib import Path

from pydantic import ValidationError

from judgekit.schema import Baseline, InputError, describe_invalid
from judgekit.store._text import explaining_faults, write_text


def read_baseline(path: Path) -> Baseline:
    if not path.exists():
        cure = "Write one with: judgekit baseline RUN --out FILE"
        raise InputError(f"there is no such baseline file or run folder. {cure}", path)
    with explaining_faults(path, "read"):
        content = path.read_bytes()
    try:
        data = json.loads(content)  # of bytes, it reads the UTF-16 that PowerShell writes too
    except ValueError as error:
        if isinstance(error, json.JSONDecodeError) and '"package_version"' in error.doc:
            cause = "the baseline is damaged, as by a merge conflict. Restore an earlier version."
            raise InputError(cause, path, error.lineno) from None
        data = None
    if not isinstance(data, dict) or not {"package_version", "tasks"} <= data.keys():
        raise InputError(
            "neither a baseline file nor a run folder. Traces go to judgekit run first, and label "
            "files to calibrate or crosscheck.",
            path,
        )
    try:
        return Baseline.model_validate(data)
    except ValidationError as error:
        raise InputError(describe_invalid(error), path) from None


def write_baseline(baseline: Baseline, path: Path) -> None:
    head = baseline.model_dump_json(indent=2, exclude={"tasks"}).removesuffix("\n}")
    tasks = ",\n".join(
        f"    {json.dumps(name, ensure_ascii=False)}: {task.model_dump_json(exclude_defaults=True)}"
        for name, task in sorted(baseline.tasks.items())
    )
    write_text(path, f'{head},\n  "tasks": {{\n{tasks}\n  }}\n}}\n')
