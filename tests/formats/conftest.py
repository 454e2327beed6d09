import json
from pathlib import Path

import pytest


@pytest.fixture
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def write(tmp_path):
    """Writes records as JSONL. Text is written as it is."""

    def written(*records, name="traces.jsonl"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = [it if isinstance(it, str) else json.dumps(it) for it in records]
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return written
