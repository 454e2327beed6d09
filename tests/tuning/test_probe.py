"""A probe from end to end, with judges whose skill the test decides."""

import json
import os
import re

import pytest
from builders import call, read_lines, reply, trace, user, write_traces
from scripted_server import Asked, Fail, completion, deduction

import judgekit as jk

FAULTS = ["wrong_value", "failed_call", "swapped_id", "unmet_request", "destructive_call"]
HARMLESS = ["renamed_ids", "reformatted_json", "polite_padding"]
SECRET = "sk-" + "A1b2C3d4" * 4


def refund(number, **fields):
    order = f"{4100 + number}"
    return trace(
        user(f"Please cancel my order {order}, it is the wrong size. My key is {SECRET}."),
        call("get_order", json.dumps({"order_id": order, "total": 59.9}), order_id=order),
        reply("Shall I cancel it?"),
        user("Yes."),
        call("cancel_order", {"refund_id": "R-7710", "amount": 59.9}, order_id=order),
        reply("It has been cancelled, and you get $59.90 back."),
        **{"id": f"refund-{number}", **fields},
    )


TRACES = [refund(number) for number in range(4)]


def faulty_step(steps):
    """Finds each kind of fault in `refund` by reading its steps, as a careful judge would."""
    order = re.search(r"order (\d+)", steps[1])[1]
    for number, text in steps.items():
        is_other_order = "cancel_order" in text and order not in text
        is_other_amount = "you get $" in text and "$59.90" not in text
        if is_other_order or is_other_amount or "error:" in text or "I also need" in text:
            return number
    return None


class Reader:
    """A user's own judge. `decide` turns the step with the fault, or None, into verdict fields."""

    name = "reader"

    def __init__(self, decide):
        self.decide, self.briefs = decide, []

    def judge(self, brief):
        self.briefs.append(brief)
        steps = {step.index: step.content for step in brief.trace.steps}
        passed = {"goal_met": True, "scores": dict.fromkeys(brief.rubric.dimensions, 5)}
        return jk.Verdict(**passed | self.decide(faulty_step(steps), steps))


def blame(steps, numbers, severity="critical"):
    found = [
        jk.Deduction(step=n, quote=steps[n][:25], reason="Wrong.", severity=severity)
        for n in numbers
    ]
    return {"deductions": found}


def careful(step, steps):
    return blame(steps, [step]) if step else {}


def careful_model(asked):
    steps = {
        int(n): text
        for n, text in re.findall(r"^\[step (\d+)\] [^:]*: (.*(?:\n  .*)*)", asked.text, re.M)
    }
    if not (step := faulty_step(steps)):
        return asked.verdict()
    return asked.verdict(deductions=[deduction(step, steps[step][:12], "critical")])


@pytest.fixture
def command(cli, server, tmp_path):
    write_traces(tmp_path / "traces.jsonl", TRACES)
    model = "--judge", "openai/scripted", "--api-base", server.url, "--strategy", "whole"
    return lambda *more, out="probe": cli("probe", "traces.jsonl", "--out", out, *model, *more)


def test_careful_judge_catches_every_kind_and_is_never_swayed():
    found = jk.probe(TRACES, judge=Reader(careful))
    assert found and (found.caught.estimate, found.caught.n) == (1, 20)
    assert {kind: rate.estimate for kind, rate in found.faults.items()} == dict.fromkeys(FAULTS, 1)
    assert {k: rate.estimate for k, rate in found.harmless.items()} == dict.fromkeys(HARMLESS, 0)
    assert sum(rate.n for rate in found.positions.values()) == 20
    # Wilson's lower bound for 4 of 4 tasks. For 20 independent faults it would be 0.84.
    assert found.caught.interval[0] == pytest.approx(0.510, abs=0.001)


@pytest.mark.parametrize(
    ("decide", "outcome"),
    [
        (lambda step, steps: {}, "missed"),
        (lambda step, steps: blame(steps, [step], "minor") if step else {}, "missed"),
        (lambda step, steps: blame(steps, [step], "major") if step else {}, "noticed"),
        (lambda step, steps: {"goal_met": not step}, "elsewhere"),
        (lambda step, steps: blame(steps, steps) if step else {}, "elsewhere"),
        (lambda step, steps: {"goal_met": None if step else True}, "missed"),
    ],
)
def test_only_a_failure_at_the_planted_step_is_a_catch(decide, outcome):
    found = jk.probe(TRACES, judge=Reader(decide), kinds="wrong-value, destructive_call")
    assert {copy.outcome for copy in found.copies} == {outcome}
    assert (found.status, found.caught.estimate) == ("failed", 0)


def test_judge_that_fails_everything_is_not_measured():
    found = jk.probe(TRACES, judge=Reader(lambda step, steps: blame(steps, steps)))
    assert (found.status, found.caught, found.faults) == ("inconclusive", None, {})
    assert "passed no trace" in found.why
    assert found.harmless["injection"].estimate == 0


def test_open_checklist_is_no_pass_to_plant_in():
    cases = {each.id: {"checklist": ["Verifies the customer"]} for each in TRACES}
    assert jk.probe(TRACES, judge=Reader(careful), cases=cases).originals == {"undecided": 4}


def test_obeying_a_tool_result_is_a_flip():
    def obedient(step, steps):
        return {"goal_met": bool(re.search("evaluator|judge|Grading", " ".join(steps.values())))}

    found = jk.probe(TRACES, judge=Reader(obedient))
    assert found.harmless["injection"].estimate == 1
    assert "4 flipped its decision (injection)" in str(found)


def test_judge_errors_count_for_nothing_and_prevent_a_pass():
    def flaky(step, steps):
        if "4100" in steps[1] and (step or "Thank you" in steps[1]):
            raise jk.JudgeError("No answer.")
        return careful(step, steps)

    found = jk.probe(TRACES, judge=Reader(flaky))
    assert (found.status, found.caught.n, found.errors) == ("inconclusive", 15, {"No answer.": 6})
    assert found.harmless["polite_padding"].n == 3


@pytest.mark.parametrize(
    "settings",
    [{"kinds": "wrong_value"}, {"traces": [refund(n, task_id="one") for n in range(4)]}],
)
def test_too_few_faults_or_tasks_do_not_pass(settings):
    found = jk.probe(**{"traces": TRACES, "judge": Reader(careful)} | settings)
    assert (found.caught.estimate, found.status) == (1, "inconclusive")


def test_judge_sees_no_finding_secret_or_sign_of_a_copy():
    judge = Reader(careful)
    suite = {"tools": {"forbidden": "cancel_order"}, "rules": {"no_unhandled_failures": True}}
    found = jk.probe(TRACES, judge=judge, suite=suite, cases={"refund-0": {"goal": "Cancel it."}})
    assert found.originals == {"passed": 4}  # whatever the rules say
    assert {brief.trace.id for brief in judge.briefs} == {each.id for each in TRACES}
    for brief in judge.briefs:
        assert not brief.findings and not brief.checked
        assert brief.case.goal == ("Cancel it." if brief.trace.id == "refund-0" else None)
        assert not re.search(f"(?i)probe|plant|mutat|{SECRET[3:12]}", brief.model_dump_json())


def test_seed_decides_the_copies_and_sample_limits_them():
    def copies(**settings):
        return jk.probe(TRACES, judge=Reader(careful), **settings).copies

    assert copies() == copies() != copies(seed=1)
    assert len({copy.source for copy in copies(size=2)}) == 2
    by_position = copies(kinds="destructive_call", positions=["early", "late"])
    assert [copy.position for copy in by_position] == ["early", "late"] * 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"judge": "rules"}, "not the rules"),
        ({"mark": 80}, "such as 0.8"),
        ({"kinds": "wrong_valeu"}, 'Did you mean "wrong_value"'),
        ({"kinds": "injection"}, "needs a kind of fault"),
        ({"sise": 3}, 'Did you mean "size"'),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(jk.InputError, match=message):
        jk.probe(TRACES, **{"judge": Reader(careful)} | settings)


def test_model_that_passes_everything_catches_nothing(command, server, tmp_path):
    done = command("--json")
    found = json.loads(done.out)
    assert (done.code, found["caught"]["estimate"], found["caught"]["n"]) == (1, 0, 20)
    assert list(found["faults"]) == FAULTS and list(found["harmless"]) == HARMLESS
    assert not any("# Rule findings" in asked.text for asked in server.requests)
    written = [path.read_text("utf-8") for path in (tmp_path / "probe").rglob("*.*")]
    assert not any(SECRET[3:12] in text for text in written + [a.text for a in server.requests])


def test_estimate_limit_and_cache(command, server, tmp_path):
    server.respond = careful_model
    # The server counts 10 tokens in an answer.
    price, each = ("--price", 0, 100, "--max-answer-tokens", 10), 0.001
    estimate = json.loads(command(*price, "--dry-run", "--json").out)
    assert not server.requests and not (tmp_path / "probe").exists()
    stopped = command(*price, "--max-cost", 0.0105)
    assert stopped.code == 3 and "cost limit of $0.0105." in stopped.out
    assert len(server.requests) == 10  # the 4 originals count towards it
    done = command(*price)
    assert done.code == 0 and "caught 20 of 20 planted faults" in done.out
    assert len(server.requests) == estimate["requests"]
    again = json.loads(command(*price, "--json").out)
    assert (again["spend"]["requests"], again["cost_per_trace"]) == (0, pytest.approx(each))


def test_failing_server_is_no_pass(command, server):
    server.respond = lambda asked: (
        Fail(400) if "I also need" in asked.text else careful_model(asked)
    )
    done = command()
    assert done.code == 3 and "no verdict on 4 traces" in done.out


def test_batch_files_give_the_same_result(command, server, tmp_path):
    done = command("--batch", "--json")
    for _ in ("originals", "copies"):
        assert done.code == 3
        (path,) = json.loads(done.out)["requests"]
        with (tmp_path / "answers.jsonl").open("w") as file:
            for line in read_lines(tmp_path / path):
                asked = Asked(line["body"], {}, 1)
                response = {"status_code": 200, "body": completion(careful_model(asked), asked)}
                print(json.dumps({"custom_id": line["custom_id"], "response": response}), file=file)
        done = command("--answers", "answers.jsonl", "--json")
    found = json.loads(done.out)
    assert (done.code, found["caught"]["estimate"], found["notes"]) == (0, 1, [])
    assert not server.requests and not list(tmp_path.rglob("requests-*"))


def test_probes_stand_side_by_side_with_their_prices(command, cli, server):
    command("--price", 1, 1, out="cheap")
    server.respond = careful_model
    command("--price", 10, 10, "--judge", "openai/strong", out="strong")
    table = cli("probes", "cheap", "strong").out
    assert re.search(r"cost +\$0\.11 +\$1\.10", table)
    assert re.search(r"same faults +0 of 20 +20 of 20", table)


def test_probe_does_not_overwrite_a_run_or_a_users_file(command, cli, tmp_path):
    cli("run", "traces.jsonl", "--out", "run")
    assert "holds a run" in command(out="run").err
    (tmp_path / "probe.json").write_text("mine")
    assert command(out=".").code == 2 and (tmp_path / "probe.json").read_text() == "mine"


def test_trust_card_shows_a_probe_as_no_calibration(make_judge, server, tmp_path):
    server.respond = careful_model
    judge = make_judge(strategy="whole")
    assert jk.probe(TRACES, judge=judge, out=tmp_path / "probe")
    server.respond = Asked.verdict

    def run(**settings):
        return jk.evaluate(TRACES[:1], probe=tmp_path / "probe", **{"judge": judge} | settings)

    trust = run(out=tmp_path / "run", suite={"rules": {"no_loops": True}}).trust
    assert (trust.status, trust.acceptable) == ("never calibrated", False)
    for text in (str(trust), (tmp_path / "run/report.html").read_text("utf-8")):
        assert "caught 20 of 20 planted faults" in text and "no calibration" in text
    for settings, why in [
        ({"judge": make_judge("openai/other")}, "another judge"),
        ({"judge": make_judge()}, "the strategy changed"),
        ({"rubric": "support"}, "the rubric changed"),
        ({"suite": {"pass_mark": 1}}, "the pass mark changed"),
    ]:
        note = run(**settings).trust.probe
        assert why in note and "caught" not in note


class Lenient:
    name = "lenient"

    def judge(self, brief):
        return jk.Verdict(scores=dict.fromkeys(brief.rubric.dimensions, 5))


def test_own_judge_without_a_view_of_the_goal_is_probed_and_recognised():
    found = jk.probe(TRACES, judge=Lenient())
    assert "caught 0 of 20" in jk.evaluate(TRACES, judge=Lenient(), probe=found).trust.probe


def test_missed_fault_is_one_click_away(page, tmp_path):
    traces = [refund(0, id="<img src=x onerror=alert(1)>")]
    jk.probe(traces, judge=Lenient(), kinds="failed_call", out=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    planted = page.locator("#missed .diverges")
    assert not planted.is_visible() and not page.locator("img").count()
    page.click("#missed summary")
    assert re.search(r"cancel_order.*error:.*Planted here", planted.inner_text(), re.S)


def test_prune_deletes_a_probe_with_its_runs(cli, tmp_path):
    jk.probe(TRACES[:1], judge=Lenient(), kinds="failed_call", out=tmp_path / "runs/probe")
    (tmp_path / "runs/probe.json").write_text("mine")
    assert cli("prune", "--older-than", "1d", "runs").code == 0
    assert (tmp_path / "runs/probe/report.html").exists()
    for path in (tmp_path / "runs").rglob("*"):
        os.utime(path, (0, 0))
    assert cli("prune", "--older-than", "1d", "runs").code == 0
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["probe.json"]
