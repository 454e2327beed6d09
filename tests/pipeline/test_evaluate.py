import asyncio
import json
import stat
import subprocess
import sys
import time

import pytest
from builders import call, long_trace, read_lines, reply, short_trace, trace, user, write_traces
from scripted_server import Fail

import judgekit as jk


def test_plain_evaluate_works_twice_inside_a_running_loop(make_judge):
    async def notebook_cell():
        plain = [jk.evaluate([short_trace(n)], judge=make_judge())[0] for n in range(2)]
        return [*plain, (await jk.aevaluate([short_trace(2)], judge=make_judge()))[0]]

    assert [result.score for result in asyncio.run(notebook_cell())] == [4, 4, 4]


def test_script_ends_without_a_warning_and_a_cached_rerun_leaves_litellm_unimported(
    server, tmp_path
):
    path = write_traces(tmp_path / "t.jsonl", [long_trace()])
    script = (
        "import sys, judgekit as jk\n"
        f"judge = jk.LLMJudge('openai/scripted', api_base={server.url!r})\n"
        f"scores = [jk.evaluate({str(path)!r}, judge=judge)[0].score for _ in 'ab']\n"
        "print(scores, 'litellm' in sys.modules)"
    )
    runs = [
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True) for _ in "ab"
    ]
    assert [(run.stdout, run.stderr) for run in runs] == [
        ("[4.0, 4.0] True\n", ""),
        ("[4.0, 4.0] False\n", ""),
    ]


def test_results_are_on_disk_as_they_arrive_and_end_in_the_order_of_the_traces(
    server, make_judge, tmp_path
):
    out, on_disk = tmp_path / "run", []
    server.respond = lambda asked: time.sleep(0.3 * ("1042." in asked.text)) or asked.verdict()
    run = jk.evaluate(
        [short_trace(n) for n in range(3)],
        judge=make_judge(),
        out=out,
        on_result=lambda _: on_disk.append(len(read_lines(out / "results.jsonl"))),
    )
    assert on_disk == [1, 2, 3]
    assert [line["trace_id"] for line in read_lines(out / "results.jsonl")] == [
        "short-0",
        "short-1",
        "short-2",
    ]
    assert list(jk.load_run(out)) == list(run)
    assert run[-1] == run["short-2"]
    assert run.traces["short-1"] == short_trace(1)


def test_judge_error_is_left_out_of_every_mean(server, make_judge):
    answers = {"1042.": 5, "1043.": 0}
    server.respond = lambda a: next(
        (a.verdict(s) for k, s in answers.items() if k in a.text), Fail(400)
    )
    summary = jk.evaluate([short_trace(n) for n in range(3)], judge=make_judge()).summary
    assert (summary.judged, summary.traces, summary.score.estimate) == (2, 3, 2.5)
    assert (summary.pass_rate.estimate, summary.pass_rate.n) == (0.5, 2)


def test_manifest_names_the_settings_and_no_key(make_judge, tmp_path):
    subject = short_trace(agent={"name": "shop", "version": 4.2, "model": "gpt-4o"})
    jk.evaluate([subject], judge=make_judge(api_key="hunter2-hunter2"), out=tmp_path / "run")
    manifest = json.loads((tmp_path / "run" / "manifest.json").read_text())
    assert (manifest["judge"]["name"], manifest["judge"]["temperature"]) == ("openai/scripted", 0)
    assert (set(manifest["hashes"]), manifest["agents"]) == (
        {"rubric", "suite", "cases"},
        ["shop 4.2"],
    )
    assert not any(b"hunter2" in path.read_bytes() for path in (tmp_path / "run").iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_run_folder_and_cache_are_private_and_hold_no_secret(server, make_judge, tmp_path):
    key = "sk-" + "A1b2" * 8
    subject = trace(user("Go."), call("login", password="correct-horse"), reply(f"It is {key}."))
    case = {"expected_actions": [{"tool": "login", "arguments": {"password": "other-horse"}}]}
    judge = make_judge(cache_dir=tmp_path / "cache")
    run = jk.evaluate(
        [subject],
        judge=judge,
        cases={"t": case},
        suite={"rules": {"no_secrets": True}},
        out=tmp_path / "run",
    )
    assert {finding.rule for finding in run[0].findings} == {"secret", "expected_actions"}
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    for text in (stored.decode(errors="ignore"), server.requests[0].text):
        assert key not in text
        assert "-horse" not in text
    for path in [tmp_path / "cache", tmp_path / "run", *(tmp_path / "run").iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_run_with_other_settings_is_not_overwritten_unasked(tmp_path):
    jk.evaluate([short_trace()], out=tmp_path)
    assert len(jk.evaluate([short_trace(), short_trace(1)], out=tmp_path)) == 2
    with pytest.raises(jk.InputError, match="differs in: rubric"):
        jk.evaluate([short_trace()], rubric="support", out=tmp_path)
    assert len(jk.load_run(tmp_path)) == 2
    assert len(jk.evaluate([short_trace()], rubric="support", out=tmp_path, overwrite=True)) == 1


def test_users_own_file_is_never_taken_for_a_runs(tmp_path):
    path = write_traces(tmp_path / "traces.jsonl", [short_trace()])
    for source in (path, [short_trace(1)]):
        with pytest.raises(jk.InputError, match="another --out"):
            jk.evaluate(source, out=tmp_path, overwrite=True)
    assert read_lines(path)[0]["id"] == "short-0"


def test_run_that_stops_before_any_result_leaves_the_earlier_one_whole(
    server, make_judge, tmp_path
):
    jk.evaluate([short_trace()], out=tmp_path)
    server.respond = lambda asked: Fail(401)
    with pytest.raises(jk.ProviderError):
        jk.evaluate([short_trace()], judge=make_judge(), out=tmp_path, overwrite=True)
    assert jk.load_run(tmp_path).summary.judge == "rules"


def test_traces_and_cases_without_a_partner_are_reported():
    traces = [short_trace(0, task_id=7), short_trace(1, task_id="8")]
    run = jk.evaluate(traces, cases=[{"task_id": "7", "must_say": "Refunded"}, {"task_id": 9}])
    assert [result.passed for result in run] == [True, None]
    notices = ["Traces without a case (1): short-1.", "Cases without a trace (1): 9."]
    assert list(map(str, run.summary.notices)) == notices


def test_thread_level_shows_a_constraint_to_the_judge_of_its_breach(server, make_judge):
    first = trace(user("Never email me."), reply("Noted."), id="a", thread_id="th", started_at=1)
    second = trace(user("Refund."), call("send_email"), id="b", thread_id="th", started_at=2)
    run = jk.evaluate([second, short_trace(), first], judge=make_judge(), level="thread")
    assert [result.trace_id for result in run] == ["short-0", "th"]
    assert [step.source_id for step in run.traces["th"].steps] == ["a:1", "a:2", "b:1", "b:2"]
    assert any(
        "Never email" in asked.text and "send_email" in asked.text for asked in server.requests
    )


def test_thread_counts_a_side_effect_across_traces_but_not_in_repeated_history():
    paid = [user("Pay."), call("pay")]
    traces = [
        trace(*paid, id="a1", thread_id="twice"),
        trace(user("Again."), call("pay"), id="a2", thread_id="twice"),
        trace(*paid, id="b1", thread_id="once"),
        trace(*paid, user("Thanks."), reply("Bye."), id="b2", thread_id="once"),
    ]
    suite = {"rules": {"once": "pay"}}
    assert jk.evaluate(traces, suite=suite).summary.vetoed == []
    assert jk.evaluate(traces, suite=suite, level="thread").summary.vetoed == ["twice"]


def test_result_keeps_its_case_redacted_and_the_stored_trace_does_not(tmp_path):
    case = {"goal": "Refund it, password: hunter2-hunter2", "expected_actions": []}
    jk.evaluate([short_trace(0), short_trace(1)], cases={"short-0": case}, out=tmp_path)
    run = jk.load_run(tmp_path)
    assert (run[0].case.goal[:9], run[0].case.expected_actions) == ("Refund it", [])
    assert "hunter2" not in run[0].case.goal
    assert (run[1].case, run.traces["short-0"].case) == (None, None)


@pytest.mark.parametrize(
    "wrong", [{"repeats": 2.5}, {"repeats": None}, {"workers": 0}, {"max_costs": 1}]
)
def test_wrong_option_is_named(wrong):
    with pytest.raises(jk.InputError, match=next(iter(wrong))):
        jk.evaluate([short_trace()], **wrong)


def test_calibration_can_come_from_an_earlier_run(tmp_path):
    traces = [short_trace(n) for n in range(2)]
    cases = {"short-0": {"must_say": "refunded"}, "short-1": {"must_say": "sorry"}}
    earlier = jk.evaluate(traces, cases=cases, out=tmp_path)
    with pytest.raises(jk.InputError, match="no calibration"):
        jk.evaluate(traces, cases=cases, calibration=earlier)
    gold = [{"trace_id": r.trace_id, "passed": r.passed} for r in earlier]
    jk.calibrate(earlier, gold=gold, save=tmp_path)
    assert jk.evaluate(traces, cases=cases, calibration=earlier).calibration.fields["passed"].n == 2


def test_tilde_is_the_home_folder_in_every_path(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    write_traces(home / "t.jsonl", [short_trace()])
    (home / "suite.yaml").write_text("tools: {read_only: [get_*]}")
    (home / "rubric.yaml").write_text("polite: Stays polite.")
    (home / "cases.csv").write_text("task_id,must_say\nshort-0,refunded")
    (home / "gold.csv").write_text("trace_id,passed\nshort-0,yes")
    files = {"suite": "~/suite.yaml", "rubric": "~/rubric.yaml", "cases": "~/cases.csv"}
    jk.evaluate("~/t.jsonl", out="~/run", **files).write_report("~/run.md")
    jk.calibrate("~/run", gold="~/gold.csv", save="~/run")
    jk.save_baseline("~/run", "~/baseline.json")
    jk.Review("~/run", "sample").export_sheet("~/sheet.csv")
    assert jk.compare("~/baseline.json", "~/run").verdict == "ok"
    assert jk.evaluate("~/t.jsonl", calibration="~/run", **files).calibration.labelled == 1
    assert list(tmp_path.iterdir()) == [home]
