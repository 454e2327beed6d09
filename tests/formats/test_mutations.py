"""No damage to a sample gives anything but traces, or notices that name a cause."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgekit.formats import load_traces, read_records
from judgekit.schema import Trace

SAMPLES = Path(__file__).parent / "samples"
FILES = sorted(path for path in SAMPLES.glob("*/*") if path.suffix != ".gz")
ODD = [
    None,
    True,
    -1,
    1e300,
    10**30,
    float("nan"),
    "",
    "x",
    "\ud800",
    "[{",
    [],
    [[]],
    [1],
    {},
    {"a": {}},
]
seeded = settings(derandomize=True, max_examples=12, deadline=None, database=None)


def name(path):
    return f"{path.parent.name}/{path.name}"


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def check(traces):
    for trace in traces:
        assert Trace.model_validate_json(trace.model_dump_json()) == trace
    assert len(traces) or traces.notices
    # This wording is the last resort, for a reader that raised an unexpected error.
    assert [notice for notice in traces.notices if "has a shape" in notice.cause] == []


@pytest.mark.parametrize("path", [path for path in FILES if path.suffix != ".eval"], ids=name)
@seeded
@given(random=st.randoms(use_true_random=True))
def test_changed_and_missing_fields(path, random):
    records = [record.value for record in read_records(path)]
    places = list(slots(records))
    for holder, key in random.sample(places, random.randint(1, 2 + len(places) // 30)):
        if isinstance(holder, dict) and random.random() < 0.3:
            del holder[key]
        else:
            holder[key] = random.choice(ODD)
    check(load_traces([json.loads(json.dumps(records))]))


@pytest.mark.parametrize("path", FILES, ids=name)
@seeded
@given(random=st.randoms(use_true_random=True))
def test_damaged_bytes(path, tmp_path_factory, random):
    data = bytearray(path.read_bytes())
    at = random.randrange(len(data))
    data[at : at + random.choice([0, 1, 50, len(data)])] = random.randbytes(random.randint(0, 3))
    damaged = tmp_path_factory.getbasetemp() / path.name
    damaged.write_bytes(data)
    check(load_traces(damaged))
