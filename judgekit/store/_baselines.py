"""Baseline files: JSON with one line a task, so that a diff shows which tasks changed."""

import json
from pathlib import Path

from pydantic import ValidationError

from judgekit.schema import Baseline, InputError, describe_invalid
from judgekit.store._text import read_text, write_text

_CURE = "Write one with: judgekit baseline RUN --out FILE"


def read_baseline(path: Path) -> Baseline:
    if not path.exists():
        raise InputError(f"there is no such baseline file or run folder. {_CURE}", path)
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        cause = f"not a baseline file, or a damaged one ({error.msg.lower()}). {_CURE}"
        raise InputError(cause, path, error.lineno) from None
    if not isinstance(data, dict) or not {"settings", "tasks"} & data.keys():
        raise InputError(f"not a baseline file. {_CURE}", path)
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
