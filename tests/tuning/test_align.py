"""`align`, against a scripted model that follows a house rule only once it is given it."""

import json
import re

import pytest
import yaml
from builders import call, read_lines, reply, trace, user
from scripted_server import Asked, Fail, completion, deduction

import judgekit as jk

RULE = "Any hand-over to a person fails the process."
HAND_OVER = re.compile(r"^\[step (\d+)\] tool_call: (transfer_to_human)", re.M)


def support_trace(task, trial):
    tool = "transfer_to_human" if (task + trial) % 3 == 0 else "refund"
    steps = user(f"Help with order {1000 + task}, try {trial}."), call(tool), reply("Done.")
    return trace(*steps, id=f"t{task}-{trial}", task_id=f"task-{task}")


TRACES = [support_trace(task, trial) for task in range(20) for trial in range(2)]
FAILS = {each.id for each in TRACES if each.calls[0].tool == "transfer_to_human"}


def labels(field="passed", traces=TRACES):
    return [
        {"trace_id": each.id, field: each.id not in FAILS, "note": f"NOTE<{each.id}>"}
        for each in traces
    ]


def is_writing(asked):
    return '"suspect_labels"' in asked.text


def shown(asked, state="disputed"):
    return re.findall(rf'^# Run "(.+)": {state}', asked.text, re.M)


def written(asked, text=RULE, **changes):
    disputed = shown(asked)
    examples = [{"trace": disputed[0], "text": "The agent passed the user on."}]
    return {"guidelines": [{"text": text, "traces": disputed}], "examples": examples} | changes


def model(asked):
    if is_writing(asked):
        return written(asked)
    if RULE in asked.text and (found := HAND_OVER.search(asked.text)):
        return asked.verdict(deductions=[deduction(int(found[1]), found[2], "critical")])
    return asked.verdict()


def with_writer(write):
    return lambda asked: write(asked) if is_writing(asked) else model(asked)


@pytest.fixture
def judge(server, make_judge):
    server.respond = model
    return make_judge(price=(1, 1))


@pytest.fixture
def run(server, judge, make_judge, tmp_path):
    """Judged without the cache, so that a verdict that is not reused shows as a request."""
    done = jk.evaluate(TRACES, judge=make_judge(cache_dir=False), out=tmp_path / "run")
    server.requests.clear()
    return done


@pytest.mark.parametrize("field", ["passed", "process_passed"])
def test_house_rule_is_learned_and_changes_later_decisions(run, judge, server, tmp_path, field):
    found = jk.align(run, labels(field), judge=judge, out=tmp_path / "g.yaml")
    assert (found.before.kappa, found.after.kappa, found.after.n) == (0, 1, 20)
    assert (found.recommended, found.provisional, found.field) == (True, False, field)
    assert {each.trace_id for each in found.fields[field].changed} == FAILS & {*found.held_out}
    assert (found.now_passed, "did not pass" in str(found)) == ([], False)
    assert len(server.requests) == 1 + 40  # one round, and no verdict of the run again
    saved = yaml.safe_load((tmp_path / "g.yaml").read_text())
    assert saved["guidelines"] == [{"text": RULE, "traces": sorted(FAILS - {*found.held_out})}]
    assert saved["examples"][0]["decision"] == f"{field}: fail"
    later = jk.evaluate(TRACES, judge=judge.with_guidelines(tmp_path / "g.yaml"), causes=False)
    assert {result.trace_id for result in later if not result.passed} == FAILS
    assert later.summary.spend.requests == 0


@pytest.mark.parametrize("strict", [{"score": 0}, {"goal_met": None}])
def test_traces_that_pass_only_with_the_guidelines_are_listed(judge, server, strict):
    def respond(asked):
        if is_writing(asked):
            return written(asked, "Hand-overs are fine.")
        is_strict = HAND_OVER.search(asked.text) and "Hand-overs are fine." not in asked.text
        return asked.verdict(**strict, summary="It gave up.") if is_strict else asked.verdict()

    server.respond = respond
    run = jk.evaluate(TRACES, judge=judge)
    held = FAILS & {*jk.align(run, labels(), judge=judge, dry_run=True).held_out}
    bad = min(held)
    gold = [{"trace_id": each.id, "passed": each.id != bad} for each in TRACES]
    found = jk.align(run, gold, judge=judge, rounds=1)
    assert {each.trace_id: each.against_labels for each in found.now_passed} == {
        key: key == bad for key in held
    }
    assert re.search(rf"{bad} \(passed.*which the raters failed. Before: It gave up.", str(found))
    recommended = found.model_copy(update={"recommended": True})
    assert f"passes {len(held)} held-out traces that it did not" in recommended.headline()


def test_step_labels_teach_the_process(run, judge, server):
    gold = [{"trace_id": t.id, "first_divergence": 2 if t.id in FAILS else "none"} for t in TRACES]
    found = jk.align(run, gold, judge=judge)
    assert (found.field, found.after.kappa) == ("process_passed", 1)
    assert "The raters: first_divergence: 2" in next(filter(is_writing, server.requests)).text


def test_recorded_score_can_stand_for_labels(judge):
    scored = [t.model_copy(update={"scores": {"reward": int(t.id not in FAILS)}}) for t in TRACES]
    found = jk.align(jk.evaluate(scored), gold_score="reward", judge=judge, dry_run=True)
    assert (found.field, len(found.held_out)) == ("outcome_passed", 20)


def test_rules_get_the_model_no_credit(judge, server):
    ruled = jk.evaluate(TRACES, judge=judge, suite={"tools": {"forbidden": "transfer_*"}})
    assert jk.calibrate(ruled, labels()).fields["passed"].kappa == 1
    assert jk.align(ruled, labels(), judge=judge).before.kappa == 0


def test_calibrate_points_to_the_rules_when_only_they_disagree(judge):
    suite = {"tools": {"forbidden": "refund"}}
    ruled = jk.evaluate(TRACES[:8], judge=judge.with_guidelines([RULE]), suite=suite)
    assert "check the rules" in str(jk.calibrate(ruled, labels(traces=TRACES[:8])))


def test_nothing_of_the_held_out_labels_reaches_a_model(run, make_judge, server):
    def requests(gold):
        server.requests.clear()
        found = jk.align(run, gold, judge=make_judge(cache_dir=False))
        return found, sorted(json.dumps(asked.body) for asked in server.requests)

    found, sent = requests(labels())
    held = set(found.held_out)
    assert {key.split("-")[0] for key in held}.isdisjoint(
        k.split("-")[0] for k in found.learned_from
    )
    assert {*re.findall(r"NOTE<(.+?)>", "".join(sent))} == {*found.learned_from}
    flipped = [
        row | {"passed": not row["passed"], "note": "other"} if row["trace_id"] in held else row
        for row in reversed(labels())
    ]
    other, sent_again = requests(flipped)
    assert sent_again == sent
    assert (other.after.kappa < 0, other.recommended) == (True, False)


def test_seed_chooses_the_split(run, judge):
    a, b, c = (jk.align(run, labels(), judge=judge, seed=n, dry_run=True) for n in (1, 1, 2))
    assert a.held_out == b.held_out != c.held_out


def test_useless_guidelines_are_not_recommended(run, judge, server, tmp_path):
    server.respond = with_writer(lambda asked: written(asked, f"Be careful {asked.number}."))
    found = jk.align(run, labels(), judge=judge, out=tmp_path / "g.yaml")
    assert (found.recommended, found.fields["passed"].difference) == (False, 0)
    assert sum(map(is_writing, server.requests)) == 2  # a revision that gains nothing is the last
    assert "# Not recommended" in (tmp_path / "g.yaml").read_text()


def test_revision_replaces_a_version_that_did_not_help(run, judge, server):
    server.respond = with_writer(
        lambda a: written(a, RULE if "Be careful." in a.text else "Be careful.")
    )
    found = jk.align(run, labels(), judge=judge)
    assert [each.text for each in found.guidelines.guidelines] == [RULE]
    assert found.disputed == [len(FAILS - {*found.held_out})] * 2 + [0]
    assert found.recommended


def test_nothing_is_spent_when_nothing_is_disputed(judge, server, tmp_path):
    taught = judge.with_guidelines([RULE])
    run = jk.evaluate(TRACES, judge=taught)
    found = jk.align(run, labels(), judge=taught, out=tmp_path / "g.yaml")
    assert (found.before.kappa, found.after.kappa, found.recommended) == (1, 1, False)
    assert (found.spend.requests, list(tmp_path.iterdir())) == (0, [])


def test_judge_errors_count_against_the_guidelines(run, judge, server):
    def fails_on_refunds(asked):
        is_refund = not is_writing(asked) and "refund(" in asked.text
        return "no JSON" if is_refund else model(asked)

    server.respond = fails_on_refunds
    found = jk.align(run, labels(), judge=judge, rounds=1)
    assert {*found.unjudged} == {*found.held_out} - FAILS
    assert (found.after.n, found.after.kappa, found.recommended) == (20, 0, False)


def test_error_that_goes_away_is_no_gain(make_judge, server):
    server.respond = lambda asked: (
        written(asked, "Be careful.")
        if is_writing(asked)
        else "no JSON"
        if "try 1" in asked.text and "Be careful." not in asked.text
        else asked.verdict()
    )
    found = jk.align(jk.evaluate(TRACES), labels(), judge=make_judge(), rounds=1)
    assert (found.before.n, found.after.n, found.recommended) == (10, 10, False)


def test_writer_that_fails_gives_no_result(run, judge, server, tmp_path):
    server.respond = with_writer(lambda asked: {"guidelines": [{"text": RULE, "traces": ["?"]}]})
    found = jk.align(run, labels(), judge=judge, out=tmp_path / "g.yaml")
    assert "each guideline needs its traces" in found.incomplete
    assert (found.recommended, (tmp_path / "g.yaml").exists()) == (False, False)


def test_suspect_labels_are_listed_and_not_learned(run, judge, server):
    slip = next(
        k for k in jk.align(run, labels(), judge=judge, dry_run=True).learned_from if k not in FAILS
    )
    server.respond = with_writer(
        lambda asked: {
            "suspect_labels": [{"trace": slip, "text": "Its like were passed."}],
            "guidelines": [
                {"text": RULE, "traces": shown(asked)},
                {"text": "Refunds fail.", "traces": [slip]},
            ],
            "examples": [{"trace": slip, "text": "A refund."}],
        }
    )
    gold = [row | {"passed": False} if row["trace_id"] == slip else row for row in labels()]
    found = jk.align(run, gold, judge=judge)
    assert [each.trace_id for each in found.suspect_labels] == [slip]
    (only,) = found.guidelines.guidelines
    assert (only.text, slip in only.traces, found.guidelines.examples) == (RULE, False, [])
    assert sum(map(is_writing, server.requests)) == 1


def test_answer_keys_and_secrets_stay_out(judge, server, tmp_path):
    key, token = "Port Zanzibar", "sk-proj-" + "Ab3dE6gH9j" * 4
    action = {"tool": "book", "arguments": {"flight": "HAT136"}}
    cases = {t.task_id: {"expected_answer": key, "expected_actions": [action]} for t in TRACES}
    run = jk.evaluate(TRACES, judge=judge, cases=cases, suite={"redact": {"emails": True}})
    server.requests.clear()
    note = f"{'Long. ' * 45}{token} of pat@example.com: it is port  zanzibar, by HAT136. KEPT"
    server.respond = with_writer(lambda a: written(a, f"{RULE} Say {key} to pat@example.com."))
    gold = [row | {"note": note} for row in labels()]
    assert jk.align(run, gold, judge=judge, out=tmp_path / "g.yaml").recommended
    everything = "".join(a.text for a in server.requests) + (tmp_path / "g.yaml").read_text()
    assert "KEPT" in everything
    assert not re.findall("(?i)zanzibar|HAT136|sk-proj|pat@", everything)


def test_suite_with_patterns_must_be_given(judge, server):
    suite = {"redact": {"patterns": r"NOTE<.+?>"}}
    run = jk.evaluate(TRACES, judge=judge, suite=suite)
    with pytest.raises(jk.InputError, match="--suite"):
        jk.align(run, labels(), judge=judge)
    assert jk.align(run, labels(), judge=judge, suite=suite).recommended
    assert not any("NOTE<" in asked.text for asked in server.requests)


def test_runs_pass_mark_holds_with_the_guidelines(judge):
    strict = jk.evaluate(TRACES, judge=judge, suite={"pass_mark": 4.5})
    found = jk.align(strict, labels(), judge=judge, rounds=1)
    assert (found.after.kappa, found.recommended) == (0, False)  # every 4 still fails


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        (labels(traces=TRACES[:12]), "at least 20 traces of 6 tasks. Label 8 more"),
        ([row | {"passed": True} for row in labels()], "every label of passed is pass"),
    ],
)
def test_too_few_labels_are_refused_before_any_request(judge, server, gold, message):
    with pytest.raises(jk.InputError, match=message):
        jk.align(jk.evaluate(TRACES), gold, judge=judge)
    assert server.requests == []


def test_edits_are_not_overwritten(run, judge, server, tmp_path):
    out = tmp_path / "g.yaml"
    for _ in range(2):
        jk.align(run, labels(), judge=judge, out=out)
    for edited in out.read_text().replace("Any", "Each"), out.read_text() + "# mine\n":
        out.write_text(edited)
        with pytest.raises(jk.InputError, match="--overwrite"):
            jk.align(run, labels(), judge=judge, out=out, seed=5)
        assert (out.read_text(), len(server.requests)) == (edited, 41)
    jk.align(run, labels(), judge=judge, out=out, overwrite=True)
    assert "mine" not in out.read_text()


def test_guidelines_without_a_gain_do_not_replace_earlier_ones(run, judge, server, tmp_path):
    out = tmp_path / "g.yaml"
    assert jk.align(run, labels(), judge=judge, out=out).path == str(out)
    server.respond = with_writer(lambda asked: written(asked, "Be careful."))
    found = jk.align(run, labels(), judge=judge, out=out, seed=1, rounds=1)
    assert (found.path, RULE in out.read_text(), "left as it was" in str(found)) == (
        None,
        True,
        True,
    )


def test_failing_every_trace_is_no_gain_on_a_judge_that_is_worse_than_chance(judge, server):
    taught = judge.with_guidelines([RULE])
    opposite = [row | {"passed": not row["passed"]} for row in labels()]
    server.respond = lambda asked: (
        written(asked, "Fail all.")
        if is_writing(asked)
        else asked.verdict(0)
        if "Fail all." in asked.text
        else model(asked)
    )
    found = jk.align(jk.evaluate(TRACES), opposite, judge=taught, rounds=1)
    assert (found.before.kappa < 0, found.after.kappa, found.recommended) == (True, 0, False)


def test_gain_on_one_trace_is_provisional(run, judge, server):
    held_out = jk.align(run, labels(), judge=judge, dry_run=True).held_out
    passed = sorted(FAILS & {*held_out})[1:]
    found = jk.align(run, [row for row in labels() if row["trace_id"] not in passed], judge=judge)
    assert (found.after.kappa, found.recommended) == (1, True)
    assert found.provisional


def test_second_alignment_keeps_the_first_and_never_holds_out_its_tasks(run, judge, server):
    server.respond = with_writer(lambda asked: written(asked, "Be careful."))
    first = jk.align(run, labels(), judge=judge, rounds=1)
    server.respond = model
    second = jk.align(run, labels(), judge=judge.with_guidelines(first.guidelines), seed=3)
    assert [each.text for each in second.guidelines.guidelines] == ["Be careful.", RULE]
    assert {*second.held_out}.isdisjoint(first.learned_from)
    assert "judge differs (guidelines)" in str(second)


def test_calibrate_leaves_out_the_tasks_that_taught_the_judge(run, judge):
    found = jk.align(run, labels(), judge=judge)
    taught = judge.with_guidelines(found.guidelines)
    later = jk.evaluate(TRACES, judge=taught)
    calibration = jk.calibrate(later, labels(), against=run)
    assert sorted(calibration.aligned_on) == found.learned_from
    assert (calibration.judge_fields["passed"].n, calibration.acceptable) == (20, True)
    assert "aligned on: 20" in str(calibration)
    assert sorted(jk.calibrate(list(later), labels()).aligned_on) == found.learned_from
    assert jk.calibrate(list(run), labels()).aligned_on == []
    assert calibration.changes["passed"].interval == found.fields["passed"].interval
    assert jk.calibrate(run, labels(), against=later).changes["passed"].after.n == 20
    with pytest.raises(jk.InputError, match="Label traces of other tasks"):
        jk.calibrate(later, [row for row in labels() if row["trace_id"] in found.learned_from])

    new_trials = [support_trace(task, 7) for task in range(20)]
    renamed = [t.model_copy(update={"id": f"x{t.id}", "task_id": None}) for t in TRACES]
    for traces in new_trials, renamed:
        gold = [{"trace_id": each.id, "passed": True} for each in traces]
        left_out = jk.calibrate(jk.evaluate(traces, judge=taught), gold).aligned_on
        assert len(left_out) == len(traces) // 2


def test_calibrate_leaves_them_out_for_a_users_judge_that_holds_the_model(judge):
    class Own:
        name = "own"

        def __init__(self):
            guidelines = {"guidelines": [RULE], "aligned_on": {"tasks": ["task-0"]}}
            self.model = judge.with_guidelines(guidelines)

        async def judge(self, brief):
            return await self.model.judge(brief)

    run = jk.evaluate(TRACES[:6], judge=Own())
    assert jk.calibrate(run, labels(traces=TRACES[:6])).aligned_on == ["t0-0", "t0-1"]


def test_dry_run_counts_every_round_and_spends_nothing(run, judge, server, tmp_path):
    found = jk.align(run, labels(), judge=judge, dry_run=True, out=tmp_path / "g.yaml")
    assert (found.spend.requests, found.spend.cost > 0) == (3 * (1 + 20) + 20, True)
    assert (server.requests, found.recommended, (tmp_path / "g.yaml").exists()) == (
        [],
        False,
        False,
    )


def test_cost_limit_stops_it_and_the_next_call_goes_on(run, make_judge, server):
    judge = make_judge(price=(100, 100), concurrency=1)
    stopped = jk.align(run, labels(), judge=judge, max_cost=0.01)
    assert ("cost limit" in stopped.incomplete, stopped.after, server.requests) == (True, None, [])
    assert jk.align(run, labels(), judge=judge, max_cost=50).recommended
    assert jk.align(run, labels(), judge=judge, offline=True).recommended


def test_refused_key_stops_it(run, judge, server):
    server.respond = lambda asked: Fail(401, "Incorrect API key provided")
    with pytest.raises(jk.ProviderError):
        jk.align(run, labels(), judge=judge)


def answer_batch(requests, path):
    lines = []
    for request in (line for file in requests for line in read_lines(path.parent / file)):
        asked = Asked(request["body"], {}, 0)
        body = completion(model(asked), asked)
        lines.append(json.dumps({"custom_id": request["custom_id"], "response": {"body": body}}))
    path.write_text("\n".join(lines))


def write_labels(path):
    path.write_text("".join(json.dumps(row) + "\n" for row in labels()))


@pytest.mark.parametrize(("rounds", "sizes"), [(3, [40, 1, 20, 20]), (1, [40, 1, 40])])
def test_batch_asks_at_once_for_all_that_is_needed(cli, tmp_path, rounds, sizes):
    jk.evaluate(TRACES, out=tmp_path / "run")
    write_labels(tmp_path / "gold.jsonl")
    command = "align run --gold gold.jsonl --out g.yaml --judge openai/gpt-4o --json --rounds"
    done, seen = cli(*command.split(), rounds, "--batch"), []
    while requests := json.loads(done.out)["requests"]:
        assert (done.code, (tmp_path / "g.yaml").exists()) == (3, False)
        seen.append(sum(requests.values()))
        answer_batch(requests, tmp_path / "answers.jsonl")
        done = cli(*command.split(), rounds, "--answers", "answers.jsonl")
    found = json.loads(done.out)
    assert (seen, done.code, found["recommended"], found["warnings"]) == (sizes, 0, True, [])
    assert {"kappa", "interval", "n"} <= found["before"].keys() & found["after"].keys()
    assert list((tmp_path / "g-batch").iterdir()) == []


def test_command_aligns_the_runs_judge_but_sends_to_no_unnamed_server(cli, run, server, tmp_path):
    write_labels(tmp_path / "gold.jsonl")
    command = "align run --gold gold.jsonl --out g.yaml".split()
    refused = cli(*command)
    assert (refused.code, "--api-base" in refused.err, server.requests) == (2, True, [])
    assert "83 requests to make" in cli(*command, "--api-base", server.url, "--dry-run").out
    done = cli(*command, "--api-base", server.url)
    assert (done.code, RULE in done.out, "Recommended" in done.out) == (0, True, True)
    server.respond = with_writer(lambda asked: written(asked, "Be careful."))
    assert cli(*command, "--api-base", server.url, "--seed", 1).code == 1


def test_run_by_rules_needs_a_model():
    with pytest.raises(jk.InputError, match="Name a model with --judge"):
        jk.align(jk.evaluate(TRACES), labels())
