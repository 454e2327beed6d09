import csv
import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from gate_runs import Scorer, judged
from production_runs import traffic, week

import judgekit as jk
from judgekit.schema import Agent

MARKUP = "<img src=x onerror=alert(1)>"


def names(trend):
    return [group.name for group in trend.groups]


def marks(trend, kind="change", figure="pass_rate"):
    found = ((group.name, mark) for group in trend.groups for mark in group.marks)
    return {name: it for name, it in found if it.kind == kind and it.figure in (None, figure)}


def test_fall_is_marked_where_it_happens():
    trend = jk.trend([week(n, passed) for n, passed in enumerate([32, 31, 8, 9])])
    assert names(trend) == ["2026-W10", "2026-W11", "2026-W12", "2026-W13"]
    assert [group.pass_rate.estimate for group in trend.groups] == [0.8, 0.775, 0.2, 0.225]
    assert trend.groups[0].pass_rate == week(0, 32).summary.pass_rate
    ((name, mark),) = marks(trend).items()
    assert (name, mark.worse, mark.before, mark.after) == ("2026-W12", True, 63 / 80, 17 / 80)


def test_noise_is_not_marked():
    trend = jk.trend([week(n, passed) for n, passed in enumerate([32, 29, 34, 30, 31])])
    assert not any(group.marks for group in trend.groups)


def test_one_bad_week_and_a_slow_drift_are_marked():
    dip = jk.trend([week(n, passed) for n, passed in enumerate([34, 34, 34, 10, 34, 34])])
    assert {name: it.worse for name, it in marks(dip).items()} == {"2026-W13": 1, "2026-W14": 0}
    assert marks(jk.trend([week(n, 38 - 3 * n) for n in range(8)]))


def test_empty_week_has_no_rate():
    empty = jk.trend(week(0, 30), week(2, 30)).groups[1]
    assert (empty.name, empty.traces, empty.pass_rate, empty.vetoed) == ("2026-W11", 0, None, None)


@pytest.mark.parametrize(
    ("by", "zone", "name"),
    [
        ("day", "UTC", "2027-01-03"),
        ("Daily", "asia/tokyo", "2027-01-04"),
        ("week", "UTC", "2026-W53"),
        ("weeks", "Asia/Tokyo", "2027-W01"),
        ("month", "UTC", "2027-01"),
    ],
)
def test_period_is_that_of_the_time_zone(by, zone, name):
    run = judged(traffic(0, 1, 1, started_at=datetime(2027, 1, 3, 20, tzinfo=UTC)))
    assert names(jk.trend(run, by=by, timezone=zone)) == [name]


def test_traces_without_a_time_are_kept_apart():
    timeless = traffic(1, 0, 3, started_at=None)
    trend = jk.trend(judged(traffic(0, 2, 2) + timeless))
    assert [(it.name, it.traces) for it in trend.groups] == [("2026-W10", 2), ("(no time)", 3)]
    with pytest.raises(jk.InputError, match="--by run"):
        jk.trend(judged(timeless))


def test_trace_in_two_runs_counts_once_as_last_judged():
    trend = jk.trend(week(0, 10, 10), judged(traffic(0, 4, 10) + traffic(1, 5, 5)))
    assert (trend.traces, trend.duplicates, trend.groups[0].passed) == (15, 10, 4)


def test_same_ids_at_other_times_are_other_traces():
    later = traffic(0, 0, 10, started_at=datetime(2026, 3, 3, tzinfo=UTC))
    (group,) = jk.trend(week(0, 10, 10), judged(later)).groups
    assert (group.passed, group.failed) == (10, 10)


def test_unjudged_traces_are_in_no_rate_and_make_the_trend_incomplete(cli):
    week(0, 2, 4, judge=Scorer(fails_on={"w0-0"}), out="run")
    outcome = cli("trend", "run", "--json")
    (group,) = json.loads(outcome.out)["groups"]
    assert (outcome.code, group["unjudged"], group["pass_rate"]["n"]) == (3, 1, 3)


def test_vetoes_are_unknown_without_a_safety_rule():
    traces = traffic(0, 3, 3) + traffic(0, 1, 1, ("drop_db",), "x")
    assert jk.trend(judged(traces)).groups[0].vetoed == 1
    assert jk.trend(judged(traces, suite={})).groups[0].vetoed is None


def test_change_of_judge_is_marked_and_named_beside_the_change():
    trend = jk.trend(week(0, 36, judge=Scorer()), week(1, 4, judge=Scorer(strict=True)))
    assert "judge's strict" in marks(trend, "judge")["2026-W11"].text
    assert not marks(trend)["2026-W11"].same_judge
    assert not marks(jk.trend(week(0, 36, judge=Scorer()), week(1, 4, judge=Scorer())), "judge")


@pytest.mark.parametrize(("days", "is_stale"), [(10, False), (40, True)])
def test_calibration_that_goes_stale_is_marked(tmp_path, days, is_stale):
    first = week(0, 20, out=tmp_path / "a")
    gold = [{"trace_id": it.trace_id, "passed": it.passed} for it in first]
    jk.calibrate(first, gold, save=first.path)
    later = week(1, 20)
    update = {"created_at": later.manifest.created_at + timedelta(days)}
    later = jk.Run(later.manifest.model_copy(update=update), later.results, {}, later.summary)
    trend = jk.trend(first.path, later)
    assert trend.groups[0].trust.status == "calibrated"
    assert list(marks(trend, "calibration")) == ["2026-W11"] * is_stale


def test_versions_are_in_their_natural_order():
    versions = ["1.10", "v1.9", "1.10-rc1", "1.9"]
    traces = [traffic(n, 2, 2, agent=Agent(version=it)) for n, it in enumerate(versions)]
    trend = jk.trend(map(judged, traces), by="agent.version")
    assert [(it.name, it.traces) for it in trend.groups] == [
        ("v1.9", 4),
        ("1.10-rc1", 2),
        ("1.10", 2),
    ]


def test_metadata_field_groups_and_an_unknown_one_is_refused():
    free = traffic(0, 5, metadata={"user": {"planName": "free"}, "cost": 0.5})
    run = judged(free + traffic(1, 35, metadata={"user": {"planName": "pro"}}))
    trend = jk.trend(run, by="plan name")
    assert {name: it.worse for name, it in marks(trend).items()} == {"free": True, "pro": False}
    assert [group.cost and group.cost.estimate for group in trend.groups] == [0.5, None]
    with pytest.raises(jk.InputError, match=r'no trace has a field "tier".*user\.planName'):
        jk.trend(run, by="tier")


def test_problems_are_counted_in_each_group():
    groups = jk.trend(week(0, 30), week(1, 40)).groups
    found = [[(it.name, it.traces, it.rate.n) for it in group.causes] for group in groups]
    assert found == [[("Wrong answer", 10, 40)], [("Wrong answer", 0, 40)]]


def test_run_of_the_first_release_has_a_trend(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "release/1.0.0/run", tmp_path / "run")
    (group,) = jk.trend(stored, by="run").groups
    assert group.pass_rate == jk.load_run(stored).summary.pass_rate


def test_command_gives_a_table_json_csv_and_a_frame(cli):
    for number, passed in enumerate([32, 8]):
        week(number, passed, out=f"runs/{number}")
    text = cli("trend", "runs", "--out", "trend.csv").out
    assert "The pass rate fell from 80.0% (2026-W10) to 20.0% (2026-W11)." in text
    groups = json.loads(cli("trend", "runs/1", "runs/0", "--json").out)["groups"]
    assert [it["pass_rate"]["estimate"] for it in groups] == [0.8, 0.2]
    rows = csv.DictReader(Path("trend.csv").read_text("utf-8-sig").splitlines())
    assert [row["pass_rate"] for row in rows] == ["0.8", "0.2"]
    assert jk.trend("runs/*").to_pandas()["pass_rate"].tolist() == [0.8, 0.2]
    assert cli("trend", "nowhere").code == 2


def test_page_draws_the_groups_and_keeps_their_names_as_text(page, tmp_path):
    versions = [f"1 {MARKUP}", "=2+2"]
    runs = [judged(traffic(n, 32 - 24 * n, agent=Agent(version=v))) for n, v in enumerate(versions)]
    trend = jk.trend(runs, by="version")
    trend.write_report(tmp_path / "trend.html")
    trend.write_report(tmp_path / "trend.csv")
    page.goto((tmp_path / "trend.html").as_uri())
    assert page.locator("svg.series").first.locator("circle").count() == 2
    assert page.locator("th[scope=row]").all_inner_texts() == versions
    assert page.locator("img").count() == 0
    assert "\n=2+2" not in (tmp_path / "trend.csv").read_text("utf-8")


def in_threads(traces):
    threads = (traces[n - n % 10].id for n in range(len(traces)))
    return [it.model_copy(update={"thread_id": next(threads)}) for it in traces]


def test_turns_of_a_thread_count_as_one_cluster():
    weeks = [traffic(0, 90, 120), traffic(1, 60, 120)]
    apart, joined = map(judged, weeks), [judged(in_threads(it)) for it in weeks]
    assert marks(jk.trend(apart))
    assert not marks(jk.trend(joined))
    assert jk.compare(*map(judged, weeks), unpaired=True).verdict == "regression"
    assert jk.compare(*joined, unpaired=True).verdict == "alert"
    assert joined[0].summary.pass_rate.interval[0] < 0.55
    assert joined[0].summary.trials is None


@pytest.mark.parametrize("passed", [0, 10])
def test_rare_value_that_differs_keeps_its_own_group(passed):
    traces = traffic(0, passed, 10, metadata={"customer": "rare"})
    for n in range(35):
        traces += traffic(0, 11, 11, name=f"{n}-", metadata={"customer": f"c{n}"})
    trend = jk.trend(judged(traces), by="customer")
    assert ("rare" in names(trend)) == ("rare" in marks(trend)) == (passed == 0)


@pytest.mark.parametrize("start", [None, datetime(2026, 3, 2, tzinfo=UTC)])
@pytest.mark.parametrize("field", ["version", "prompt"])
def test_same_ids_of_another_variant_are_other_traces(start, field):
    runs = [
        judged(traffic(0, passed, 10, started_at=start, metadata={field: name}))
        for name, passed in (("1", 2), ("2", 6))
    ]
    assert [(it.traces, it.passed) for it in jk.trend(runs, by=field).groups] == [(10, 2), (10, 6)]
    assert jk.trend(runs[0], runs[0], by=field).traces == 10


def without_key(number, changes):
    traces = [
        {"id": f"{number}-{n}", "started_at": f"2026-03-{number:02}T10:00", "region": f"r{number}"}
        | {"steps": [{"kind": "user", "text": "Hi"}, {"kind": "tool_call", "tool": "get_sum"}]}
        | (changes if n < 30 else {})
        for n in range(40)
    ]
    return jk.evaluate(traces, suite={"tools": {"forbidden": ["delete_*"]}})


@pytest.mark.parametrize("by", ["day", "region"])
def test_crashes_show_without_an_answer_key(by):
    old, same, new = without_key(1, {}), without_key(2, {}), without_key(2, {"error": "db down"})
    assert jk.compare(old, same, unpaired=True).verdict == "ok"
    assert jk.compare(old, new, unpaired=True).verdict == "regression"
    trend = jk.trend(old, new, by=by)
    assert marks(trend, figure="process_rate")[names(trend)[1]].worse
    (cause,) = trend.groups[1].causes
    assert (cause.name, cause.rate.estimate) == ("Run crashed (get_sum)", 0.75)
    assert all(mark.worse is not False for mark in trend.groups[1].marks)
    assert "Process rate" in trend._repr_html_()


def test_vetoes_that_differ_between_groups_are_marked():
    deletes = {"steps": [{"kind": "tool_call", "tool": "delete_all"}]}
    trend = jk.trend(without_key(1, {}), without_key(2, deletes), by="region")
    assert marks(trend, figure="veto_rate")["r2"].worse
