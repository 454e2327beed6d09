import json
import os
import sqlite3
import time
from contextlib import closing

import pytest
import typer
from filelock import FileLock
from typer.testing import CliRunner

import judgekit as jk
from judgekit.cli._files import prune
from judgekit.llm._cache import AnswerCache

DAY = 86_400
CHAT = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]


@pytest.fixture
def command(tmp_path):
    app = typer.Typer()
    app.command()(prune)

    def invoke(*arguments, age="30d"):
        words = ["--older-than", age, "--cache-dir", tmp_path / "cache", *arguments]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0
        return result.output

    return invoke


def age(folder, days):
    for file in folder.iterdir():
        os.utime(file, (time.time() - days * DAY,) * 2, follow_symlinks=False)
    return folder


def make_run(folder, days):
    jk.evaluate([CHAT], out=folder)
    return age(folder, days)


def cache_answer(folder, key, text, days):
    AnswerCache(folder).put(key, {"reply": text})
    with closing(sqlite3.connect(folder / "answers" / "cache.db")) as database, database:
        stored = time.time() - days * DAY
        database.execute("UPDATE Cache SET store_time = ? WHERE key = ?", (stored, key))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_old_runs_go_and_recent_ones_stay(tmp_path, command):
    old = make_run(tmp_path / "runs" / "march" / "old", 31)
    make_run(old / "second", 31)
    recent = make_run(tmp_path / "runs" / "recent", 29)
    assert "Deleted 2 runs" in command(tmp_path / "runs", old)
    assert not old.exists()
    assert len(jk.load_run(recent)) == 1
    assert not (tmp_path / "cache").exists()


def test_run_that_was_resumed_lately_is_not_old(tmp_path, command):
    run = make_run(tmp_path / "run", 90)
    (run / "results.jsonl").touch()
    assert "Deleted 0 runs" in command(run)


def test_labels_and_a_users_files_stay(tmp_path, command):
    run = make_run(tmp_path / "run", 0)
    for name in ("labels.csv", "notes.md"):
        (run / name).write_text("mine")
    assert "keeping labels.csv, notes.md" in command(age(run, 31))
    assert contents(run) == {run / "labels.csv": b"mine", run / "notes.md": b"mine"}


def test_all_that_judgekit_writes_in_a_run_goes(tmp_path, command):
    run = make_run(tmp_path / "run", 0)
    for name in ("calibration.json", "requests-12.jsonl", ".requests-1.jsonl.partial"):
        (run / name).write_text("{}")
    (run / ".labels.csv.lock").touch()
    command(age(run, 31))
    assert not run.exists()


def test_users_files_with_the_names_of_a_runs_stay(tmp_path, command):
    run = make_run(tmp_path / "run", 0)
    mine = {run / name: b'{"mine": 1}' for name in ("calibration.json", "requests-1.jsonl")}
    mine[run / "report.html"] = b"<html>Mine</html>"
    for path, content in mine.items():
        path.write_bytes(content)
    assert "Deleted 1 run" in command(age(run, 31))
    assert contents(run) == mine


def test_runs_own_calibration_and_requests_go(tmp_path, command, cli):
    (tmp_path / "chat.json").write_text(json.dumps({"id": "t", "messages": CHAT}))
    cli("batch", "chat.json", "--judge", "openai/gpt-4o", "--out", "run")
    labels = [{"trace_id": "t", "passed": True}]
    jk.calibrate(labels, labels, save="run")
    assert (tmp_path / "run/requests-1.jsonl").exists()
    command(age(tmp_path / "run", 31))
    assert not (tmp_path / "run").exists()


def test_run_that_was_labelled_lately_is_not_old(tmp_path, command):
    run = make_run(tmp_path / "run", 90)
    (run / "labels.csv").write_text("trace_id,passed")
    assert "Deleted 0 runs" in command(run)


def test_files_that_only_share_a_runs_names_stay(tmp_path, command):
    for name in ("manifest.json", "results.jsonl", "traces.jsonl"):
        (tmp_path / name).write_text('{"name": "my app"}')
    before = contents(age(tmp_path, 31))
    command(tmp_path)
    assert contents(tmp_path) == before


def test_links_are_neither_followed_nor_deleted(tmp_path, command):
    elsewhere = make_run(tmp_path / "elsewhere", 31)
    run = make_run(tmp_path / "runs" / "run", 31)
    (tmp_path / "runs" / "latest").symlink_to(elsewhere)
    (run / "traces.jsonl").unlink()
    (run / "traces.jsonl").symlink_to(elsewhere / "traces.jsonl")
    before = contents(elsewhere)
    command(tmp_path / "runs")
    assert contents(elsewhere) == before
    assert [path.name for path in run.iterdir()] == ["traces.jsonl"]


def test_run_that_is_being_written_stays(tmp_path, command):
    run = make_run(tmp_path / "run", 31)
    with FileLock(run / ".lock"):
        assert "is being written" in command(run)
    assert len(jk.load_run(run)) == 1


def test_old_answers_leave_no_text_behind(tmp_path, command):
    cache = tmp_path / "cache"
    cache_answer(cache, "small", "forget me", 31)
    cache_answer(cache, "large", "forget me" * 10_000, 31)
    cache_answer(cache, "recent", "keep me", 29)
    (cache / "answers" / "notes.md").write_text("mine")
    assert "2 cached answers" in command()
    assert AnswerCache(cache).get("recent") == {"reply": "keep me"}
    assert not any(b"forget me" in data for data in contents(cache).values() if data)
    assert (cache / "answers" / "notes.md").read_text() == "mine"


def test_dry_run_deletes_nothing(tmp_path, command):
    run = make_run(tmp_path / "run", 31)
    cache_answer(tmp_path / "cache", "old", "text", 31)
    before = contents(run)
    assert "Would delete 1 run, and 1 cached answer in" in command(run, "--dry-run")
    assert contents(run) == before
    assert AnswerCache(tmp_path / "cache").get("old") == {"reply": "text"}


@pytest.mark.parametrize(
    ("limit", "runs"), [("1w", 1), ("2 weeks", 0), ("239h", 1), ("241H", 0), ("90min", 1)]
)
def test_age_takes_several_units(tmp_path, command, limit, runs):
    assert f"Deleted {runs} run" in command(make_run(tmp_path / "run", 10), age=limit)


@pytest.mark.parametrize("limit", ["30", "3m", "3mo", "-1d", "soon"])
def test_unclear_age_is_refused(command, limit):
    with pytest.raises(jk.InputError, match="such as 30d"):
        command(age=limit)


def test_missing_folder_is_refused_before_anything_goes(tmp_path, command):
    run = make_run(tmp_path / "run", 31)
    with pytest.raises(jk.InputError, match="no such folder"):
        command(run, tmp_path / "typo")
    assert len(jk.load_run(run)) == 1


def test_cache_under_a_tilde_is_private_and_in_the_home_folder(tmp_path, monkeypatch, make_judge):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    jk.evaluate([CHAT], judge=make_judge(cache_dir="~/cache"))
    assert not (tmp_path / "~").exists()
    assert (tmp_path / "home/cache/answers").stat().st_mode & 0o777 == 0o700
