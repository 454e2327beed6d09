import json
from datetime import timedelta

import pytest
from builders import short_trace

import judgekit as jk
from judgekit.agreement import trust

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


def test_calibration_of_a_label_file_vouches_for_no_judge(run):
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


def test_model_gets_no_credit_for_the_traces_that_it_was_spared():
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
        ({"judge": Judge()}, {"judge": Judge(), "repeats": 3}, "repeats"),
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
