import json
import re
from datetime import timedelta

import pytest
from builders import short_trace

import judgekit as jk
from judgekit.agreement import trust
from judgekit.store import TraceHashes

GOLD = [{"trace_id": f"short-{n}", "outcome_passed": n % 2} for n in range(30)]


class Judge:
    name = "model"

    def __init__(self, sees=True):
        self.sees = sees

    def judge(self, brief):
        is_odd = int(brief.trace.id[-1]) % 2 == 1
        return jk.Verdict(goal_met=is_odd or not self.sees)


def evaluate(judge, **settings):
    traces = [short_trace(n, task_id=str(n)) for n in range(30)]
    return jk.evaluate(traces, judge=judge, **settings)


@pytest.fixture(scope="module")
def run():
    return evaluate(Judge())


@pytest.fixture(scope="module")
def calibration(run):
    return jk.calibrate(run, GOLD, random_sample=True)


def test_calibration_holds_for_thirty_days(run, calibration):
    fresh = trust(run.manifest, calibration, calibration.created_at + timedelta(days=30))
    assert (fresh.status, fresh.kappa, fresh.acceptable) == ("calibrated", 1, True)
    old = trust(run.manifest, calibration, calibration.created_at + timedelta(days=31))
    assert (old.status, old.acceptable) == ("stale", False)
    assert "31 days" in str(old)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"judge": {"name": "other"}}, "model"),
        ({"judge": {"name": "model", "prompts": "edited"}}, "prompts"),
        ({"hashes": {"rubric": "edited"}}, "rubric"),
    ],
)
def test_change_makes_it_stale(run, calibration, change, word):
    found = trust(run.manifest.model_copy(update=change), calibration)
    assert found.status == "stale" and word in found.why


def test_corrected_rate_stays_with_its_own_run(run, calibration):
    assert trust(run.manifest, calibration).corrected_rates["outcome_passed"].estimate == 0.5
    later = {"created_at": run.manifest.created_at + timedelta(days=1)}
    found = trust(run.manifest.model_copy(update=later), calibration)
    assert (found.status, found.corrected_rates) == ("calibrated", {})


def test_saved_calibration_shows_in_its_run_and_replaces_no_other_file(tmp_path):
    run = evaluate(Judge(), out=tmp_path)
    jk.calibrate(run, GOLD, save=run.path)
    assert jk.load_run(tmp_path).trust.status == "calibrated"
    with pytest.raises(jk.InputError, match="not a calibration"):
        jk.calibrate(run, GOLD, save=tmp_path / "summary.json")


def test_calibration_of_a_label_file_calibrates_no_judge(run):
    assert trust(run.manifest, None).status == "never calibrated"
    assert trust(run.manifest, jk.calibrate(GOLD, GOLD)).status == "never calibrated"


def test_model_is_not_trusted_for_what_rules_decided():
    cases = [{"task_id": n, "must_say": ["refunded" if n % 2 else "sorry"]} for n in range(30)]
    run = evaluate(Judge(sees=False), suite={"cases": cases})
    calibration = jk.calibrate(run, GOLD)
    found = trust(run.manifest, calibration)
    assert (calibration.fields["outcome_passed"].kappa, found.kappa) == (1, 0)
    assert not found.acceptable


@pytest.mark.parametrize(
    ("judge", "agent", "same"),
    [
        ("openai/gpt-4o", "gpt-4o-2024-08-06", True),
        ("azure/gpt-4", "openai:gpt-4-0613", True),
        ("bedrock/us.anthropic.claude-3-5-sonnet-20241022-v2:0", "claude-3.5-sonnet", True),
        ("vertex_ai/claude-sonnet-4@20250514", "anthropic/claude-sonnet-4-latest", True),
        ("openai/gpt-4o", "gpt-4o-mini", False),
        ("openai/gpt-4.1", "gpt-4", False),
        ("ollama/llama3:70b", "llama3:8b", False),
        ("ollama/mistral:instruct", "gemma:instruct", False),
    ],
)
def test_judge_that_is_the_agents_model_gets_a_warning(run, judge, agent, same):
    manifest = run.manifest.model_copy(update={"judge": {"name": judge}, "agent_models": [agent]})
    assert ("the agent used" in str(trust(manifest, None))) == same


def test_model_gets_no_credit_for_the_traces_that_it_did_not_see():
    cases = [{"task_id": n, "must_say": ["refunded" if n % 2 else "sorry"]} for n in range(30)]
    run = evaluate(Judge(sees=False), cases=cases, skip_failed=True)
    calibration = jk.calibrate(run, GOLD)
    own = calibration.judge_fields["outcome_passed"]
    assert (calibration.judge, own.kappa, own.n, own.undecided) == ("model", None, 15, 15)
    assert not trust(run.manifest, calibration).acceptable


def test_calibration_of_rules_is_stale_when_they_change():
    cases = [{"task_id": n, "must_say": ["refunded" if n % 2 else "sorry"]} for n in range(30)]
    calibration = jk.calibrate(evaluate(None, cases=cases), GOLD)
    assert evaluate(None, calibration=calibration).trust.status == "calibrated"
    changed = evaluate(None, calibration=calibration, suite={"tools": {"forbidden": ["refund"]}})
    assert "stale: the suite changed" in str(changed.trust)


def keys(words="refunded sorry", tasks=range(30)):
    return [{"task_id": n, "must_say": words.split()[1 - n % 2]} for n in tasks]


def trust_after(before, after):
    """The trust in a run with the settings `after`, by a calibration of one with `before`."""
    calibration = jk.calibrate(evaluate(**{"judge": None, "cases": keys()} | before), GOLD)
    return evaluate(**{"judge": None, "cases": keys()} | after, calibration=calibration).trust


class Configured(Judge):
    def __init__(self, address="here", **settings):
        self.sees, self.address, self.settings, self.calls = True, address, settings, 0


class Counting(Judge):
    calls = 0

    def judge(self, brief):
        self.calls += 1
        return super().judge(brief)


class Lenient(Judge):
    def judge(self, brief):
        return jk.Verdict(goal_met=True)


def at_most(limit):
    def short(trace, case):
        if len(trace.steps) > limit:
            yield jk.Finding(rule="short", message="Too long.")

    return short


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({"judge": Configured(strict=1)}, {"judge": Configured(strict=2)}, "changed (strict)"),
        ({"judge": Configured()}, {"judge": Configured(strict=2)}, "judge's settings"),
        ({"judge": Judge()}, {"judge": Lenient()}, "judge's code"),
        ({"judge": Judge()}, {"judge": Judge(sees=False)}, "attributes"),
        ({"judge": Judge()}, {"judge": Judge(), "suite": {"pass_mark": 1}}, "(pass_mark)"),
        ({}, {"suite": {"rules": {"forbidden_tools": "refund"}}}, "suite changed (rules)"),
        ({"graders": [at_most(5)]}, {"graders": [at_most(2)]}, "the grader short changed"),
        ({"graders": [lambda t, c: None]}, {"graders": [lambda t, c: []]}, "grader <lambda>"),
        ({"judge": Judge()}, {"judge": Judge(), "graders": [at_most(2)]}, "grader short"),
        ({"read_state": lambda t, c: {}}, {"read_state": lambda t, c: None}, "read_state"),
    ],
)
def test_calibration_is_stale_when_what_it_measured_changes(before, after, words):
    assert trust_after(before, before).status == "calibrated"
    changed = trust_after(before, after)
    assert (changed.status, changed.acceptable) == ("stale", False) and words in changed.why


def test_judges_counter_and_what_its_settings_leave_out_are_no_change():
    counting = {"judge": Counting()}
    assert trust_after(counting, counting).status == "calibrated"
    here, there = (
        {"judge": Configured(address, rule=at_most(2), words=words)}
        for address, words in (("here", set("abcdefgh")), ("there", set("hgfedcba")))
    )
    assert trust_after(here, there).status == "calibrated"


def test_rerun_into_a_folder_notices_a_changed_grader(tmp_path):
    for _ in range(2):
        evaluate(None, graders=[at_most(5)], out=tmp_path)
    with pytest.raises(jk.InputError, match="code of the grader short"):
        evaluate(None, graders=[at_most(2)], out=tmp_path)


def as_of_first_release(folder):
    """Takes from a run folder what 1.0.0 did not write."""
    manifest, calibration = (
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("manifest", "calibration")
    )
    manifest = {key: manifest[key] for key in manifest if "_hash" not in key}
    kept = "model", "prompts", "strategy", "language", "options", "rubric"
    calibration["identity"] = {key: calibration["identity"][key] for key in kept} | {"suite": None}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "calibration.json").write_text(json.dumps(calibration))


def test_upgrade_alone_makes_nothing_stale(tmp_path):
    settings = {"judge": Configured(strict=1), "graders": [at_most(5)], "cases": keys()}
    jk.calibrate(evaluate(**settings, out=tmp_path), GOLD, save=tmp_path)
    as_of_first_release(tmp_path)
    assert jk.load_run(tmp_path).trust.status == "calibrated"
    for given in (tmp_path, tmp_path / "calibration.json"):
        assert evaluate(**settings, calibration=given).trust.status == "calibrated"
    assert evaluate(**settings, out=tmp_path).trust.status == "calibrated"


def test_old_run_still_ties_a_calibration_to_its_answer_keys(tmp_path):
    jk.calibrate(evaluate(None, cases=keys(), out=tmp_path), GOLD, save=tmp_path)
    as_of_first_release(tmp_path)
    for given in (tmp_path, jk.calibrate(tmp_path, GOLD)):
        assert evaluate(None, cases=keys(), calibration=given).trust.status == "calibrated"
        assert evaluate(None, cases=keys("a b"), calibration=given).trust.status == "stale"


@pytest.mark.parametrize("judge", [None, Judge()])
@pytest.mark.parametrize("place", ["cases", "suite", "traces"])
def test_changed_key_is_stale_and_a_new_task_is_not(judge, place):
    def run_with(cases, **more):
        own = place == "traces"
        traces = [
            short_trace(case["task_id"], task_id=str(case["task_id"]), case=case if own else None)
            for case in cases
        ]
        settings = {"cases": {"cases": cases}, "suite": {"suite": {"cases": cases}}, "traces": {}}
        return jk.evaluate(traces, judge=judge, **settings[place], **more)

    calibration = jk.calibrate(run_with(keys()), GOLD)
    retagged = [case | {"tags": "smoke"} for case in keys()]
    for cases in (keys(tasks=range(20, 50)), keys("a b", range(40, 50)), retagged):
        assert run_with(cases, calibration=calibration).trust.status == "calibrated"
    changed = run_with(keys(tasks=range(29)) + keys("a b", [29]), calibration=calibration).trust
    assert changed.status == "stale" and "answer keys or cases changed (1 task: 29)" in changed.why


def test_made_up_ids_pair_no_tasks_but_the_same_question_does():
    def run_with(question, key, **more):
        chat = [{"role": "user", "content": question}, {"role": "assistant", "content": "4"}]
        return jk.evaluate([{"messages": chat, "expected_answer": key}], **more)

    run = run_with("2 + 2?", 4)
    label = {"trace_id": run[0].trace_id, "passed": True}
    label["trace_hash"] = TraceHashes(run.traces).get(run[0].trace_id)
    calibration = jk.calibrate(run, [label])
    assert run_with("2 + 3?", 5, calibration=calibration).trust.status == "calibrated"
    assert run_with("2 + 2?", 5, calibration=calibration).trust.status == "stale"


def test_compare_notices_a_changed_grader_and_takes_an_old_baseline(tmp_path):
    old, same, changed = (evaluate(None, cases=keys(), graders=[at_most(n)]) for n in (5, 5, 9))
    jk.save_baseline(old, path := tmp_path / "baseline.json")
    assert jk.compare(path, same).verdict == "ok"
    with pytest.raises(jk.InputError, match="code of the grader short"):
        jk.compare(path, changed)
    baseline = json.loads(path.read_bytes())
    del baseline["settings"]["code of the grader short"]
    path.write_text(json.dumps(baseline))
    assert jk.compare(path, same).verdict == "ok"


def test_save_replaces_another_file_only_with_overwrite(run, tmp_path):
    (path := tmp_path / "calibration.json").write_text('{"camera": 1}')
    jk.calibrate(run, GOLD, save=path, overwrite=True)
    assert evaluate(Judge(), calibration=path).trust.status == "calibrated"


@pytest.mark.parametrize("name", ["report.html", "report.md"])
def test_report_does_not_round_kappa_up_to_its_mark(name, tmp_path):
    # 13 and 15 agree, 1 and 4 do not: kappa is 382 / 547.
    cases = [{"task_id": n, "must_say": "refunded" if n < 14 else "sorry"} for n in range(33)]
    run = jk.evaluate([short_trace(n, task_id=str(n)) for n in range(33)], cases=cases)
    gold = [{"trace_id": f"short-{n}", "outcome_passed": n < 18 and n != 0} for n in range(33)]
    run.write_report(tmp_path / name, calibration=jk.calibrate(run, gold))
    text = (tmp_path / name).read_text("utf-8")
    assert "kappa 0.698 " in text and not re.search(r"(κ |kappa |<b>)0\.70\b", text)
