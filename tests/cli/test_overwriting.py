"""No command replaces a file that it did not write, unless told to."""

import shutil
from pathlib import Path

import pytest
from builders import short_trace, write_traces

import judgekit as jk

GOLD = b"trace_id,passed\nshort-0,pass\nshort-1,fail\n"
COMMANDS = [
    ("report", "run", "--out", "labels.csv"),
    ("report", "run", "--out", "README.md"),
    ("report", "run", "--out", "index.html"),
    ("report", "run", "--out", "run/report.html"),
    ("convert", "in.jsonl", "--out", "mine.jsonl"),
    ("convert", "in.jsonl", "--out", "run/labels.csv"),
    ("calibrate", "run", "--gold", "gold.csv", "--save", "labels.csv"),
    ("calibrate", "run", "--gold", "gold.csv", "--save", "calibration.json"),
    ("init", "in.jsonl", "--out", "suite.yaml"),
    ("reference", "run", "--out", "cases.jsonl"),
]


def make_run(size, out="run"):
    traces = write_traces(Path("in.jsonl"), [short_trace(n, task_id=str(n)) for n in range(size)])
    cases = [{"task_id": n, "must_say": "sorry" if n % 2 else "refunded"} for n in range(size)]
    return jk.evaluate(traces, cases=cases, out=out, overwrite=True)


@pytest.fixture(autouse=True)
def run(cli):
    Path("gold.csv").write_bytes(GOLD)
    return make_run(2)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_users_file_stays_until_overwrite(cli, command):
    path = Path(command[-1])
    path.write_bytes(GOLD)
    before = contents()
    refused = cli(*command)
    assert refused.code == 2 and path.name in refused.err and "--overwrite" in refused.err
    assert contents() == before
    assert cli(*command, "--overwrite").code == 0
    assert path.read_bytes() != GOLD


@pytest.mark.parametrize("command", COMMANDS[:5] + COMMANDS[6:8], ids=" ".join)
def test_own_output_is_written_again_without_a_flag(cli, command):
    path, seen = Path(command[-1]), set()
    for size in (2, 3, 4):
        make_run(size)
        assert cli(*command).code == 0
        seen.add(path.read_bytes())
    assert len(seen) == 3


@pytest.mark.parametrize(
    ("command", "old", "new"),
    [
        (COMMANDS[0], b"trace_id,", b"my_label,trace_id,"),
        (COMMANDS[0], b"ok,false", b"ok,true"),
        (COMMANDS[1], b"**Result:**", b"My note. **Result:**"),
        (COMMANDS[2], b"<main>", b"<main>My note."),
        (COMMANDS[4], b"Refunded.", b"Repaid."),
    ],
)
def test_own_output_that_was_edited_stays(cli, command, old, new):
    cli(*command)
    path = Path(command[-1])
    edited = path.read_bytes().replace(old, new)
    path.write_bytes(edited)
    assert (cli(*command).code, path.read_bytes()) == (2, edited)


@pytest.mark.parametrize("name", ["traces.jsonl", "results.jsonl", "manifest.json", "report.html"])
def test_convert_leaves_a_runs_files(cli, name):
    write_traces(Path("other.jsonl"), [short_trace(9)])
    before = contents()
    assert cli("convert", "other.jsonl", "--out", f"run/{name}").code == 2
    assert contents() == before


def test_users_traces_in_judgekits_format_stay(cli):
    mine = write_traces(Path("mine.jsonl"), [short_trace(9)]).read_bytes()
    assert cli("convert", "in.jsonl", "--out", "mine.jsonl").code == 2
    assert Path("mine.jsonl").read_bytes() == mine


def test_link_to_a_users_file_stays(cli):
    Path("link.csv").symlink_to("gold.csv")
    assert cli("report", "run", "--out", "link.csv").code == 2
    assert Path("link.csv").read_bytes() == GOLD


def test_folder_is_no_output(cli):
    outcome = cli("convert", "in.jsonl", "--out", ".", "--overwrite")
    assert outcome.code == 2 and "Name a file" in outcome.err


def test_write_report_replaces_a_gold_file_only_with_overwrite(run):
    with pytest.raises(jk.InputError, match="overwrite=True"):
        run.write_report("gold.csv")
    assert Path("gold.csv").read_bytes() == GOLD
    run.write_report("gold.csv", overwrite=True)
    assert b"outcome_passed" in Path("gold.csv").read_bytes()


def test_file_without_a_checksum_is_replaced_where_nothing_is_lost(run):
    Path("empty.csv").touch()
    run.write_report("empty.csv")
    shutil.copy("empty.csv", "same.csv")
    run.write_report("same.csv")
    shutil.copy("run/report.html", "page.html")
    make_run(3).write_report("page.html")
    assert "short-2" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["gold.csv", "suite.yaml", "cases.jsonl", "traces.jsonl"])
def test_demo_leaves_a_file_that_was_edited(cli, name):
    path = Path("judgekit-demo", name)
    path.parent.mkdir()
    path.write_bytes(GOLD)
    before = contents()
    assert (cli("demo").code, contents()) == (2, before)


@pytest.mark.parametrize("run", ["judgekit-demo/run", "judgekit-demo/model-run"])
def test_demo_replaces_a_users_run_only_with_overwrite(cli, run):
    make_run(2, run)
    assert cli("demo").code == 2 and len(jk.load_run(run)) == 2
    Path("judgekit-demo/gold.csv").write_bytes(GOLD)
    assert cli("demo", "--overwrite").code == 0 and len(jk.load_run(run)) == 36


def test_batch_writes_its_requests_beside_a_users_own(cli):
    mine = Path("batch/requests-1.jsonl")
    mine.parent.mkdir()
    mine.write_text(line := '{"custom_id": "request-1", "method": "POST", "body": {}}\n')
    for _ in range(2):
        outcome = cli("batch", "in.jsonl", "--judge", "openai/gpt-4o", "--out", "batch")
        assert "requests-2.jsonl" in outcome.out and mine.read_text() == line
    assert len(list(mine.parent.glob("requests-*"))) == 2
