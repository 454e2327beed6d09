import csv

import pytest
from gate_runs import attempt, judged
from production_runs import traffic

import judgekit as jk
from judgekit.schema import Agent


def by_region(*regions, **options):
    """Each region is its name, how many pass, and of how many."""
    traces = [
        trace
        for name, passed, of in regions
        for trace in traffic(0, passed, of, name=name, metadata={"region": name, "app": "shop"})
    ]
    return judged(traces, **options)


def test_slice_that_is_worse_than_chance_comes_before_a_lower_small_one():
    run = by_region(("US", 54, 60), ("EU", 55, 60), ("Asia", 25, 50), ("Mars", 0, 1))
    found = run.slices()
    assert [(it.value, it.worse) for it in found[:2]] == [("Asia", True), ("Mars", False)]
    assert (found[0].rate.estimate, found[0].others) == (0.5, 109 / 121)
    assert {it.field for it in found} == {"region"}


def test_lowest_of_many_like_slices_is_not_worse():
    regions = [(f"r{n}", 16, 20) for n in range(20)]
    assert not any(it.worse for it in by_region(*regions, ("low", 11, 20)).slices("region"))
    assert by_region(("rest", 320, 400), ("low", 11, 20)).slices("region")[0].worse


def test_trials_of_one_hard_task_are_no_worse_slice():
    def run(tasks):
        hard = [attempt(f"h{n % tasks}", n, False, tags=["hard"]) for n in range(10)]
        return judged(hard + traffic(0, 28))

    assert not run(1).slices("tag")[0].worse
    assert run(10).slices("tag")[0].worse


def test_reports_show_the_slices(cli, page, tmp_path):
    by_region(("US", 54, 60), ("<b>Asia", 20, 50), out="run")
    assert "| `region: <b>Asia` | 50 | 40%" in cli("report", "run", "--format", "markdown").out
    assert "`app: shop`" in cli("report", "run", "--format", "markdown", "--by", "app").out
    assert "region" in cli("report", "run", "--by", "regoin").err
    page.goto((tmp_path / "run/report.html").as_uri())
    assert "region: <b>Asia has 40%" in page.locator("#slices .card p").first.inner_text()
    page.locator("#slices a").first.click()
    page.locator(".trace[open]").wait_for()


def test_results_and_the_table_carry_time_agent_and_redacted_metadata(cli):
    secret = "sk-proj-Zq81xT4mW9bLk3Vn7Rc2Hs6Jd0Fy5Ga"
    metadata = {"plan": "=1+1", "note": secret, "expected_answer": 4}
    agent = Agent(name="desk", version="1.10", model="gpt-6")
    (result,) = judged(traffic(0, 1, 1, agent=agent, metadata=metadata), out="run")
    assert (result.agent, set(result.metadata)) == (agent, {"plan", "note"})
    text = cli("report", "run", "--format", "csv").out
    (row,) = csv.DictReader(text.splitlines())
    assert (row["started_at"], row["agent.version"]) == ("2026-03-02T12:00:00+00:00", "1.10")
    assert row["metadata.plan"] != "=1+1"
    assert secret not in text


class TestSample:
    traces = traffic(0, 150, 300)

    def ids(self, traces, share):
        return set(judged(traces, sample=share).results)

    def test_it_is_the_same_in_any_order_and_as_traces_and_share_grow(self):
        tenth = self.ids(self.traces, 0.1)
        assert 15 <= len(tenth) <= 45
        assert self.ids(self.traces[::-1], 0.1) == tenth
        assert self.ids(self.traces[:150], 0.1) < tenth < self.ids(self.traces, 0.3)

    def test_second_judge_gets_its_own_share_of_it(self):
        run = judged(self.traces, sample=0.3, second_judge=jk.RulesJudge(), cross_check=0.3)
        assert 0 < run.summary.crosscheck.compared < len(run) / 2

    def test_every_output_says_that_it_is_a_sample(self, cli):
        run = judged(self.traces, sample=0.1, out="run")
        assert run.summary.sample.total == 300
        assert "no veto in the sample" in cli("report", "run", "--format", "markdown").out
        assert "This is a 10% sample" in (run.path / "report.html").read_text("utf-8")
        assert "on a sample" in jk.compare(run, run).headline()
        assert "samples" in str(jk.trend(run).notes)

    def test_smaller_one_does_not_replace_a_run(self, tmp_path):
        judged(self.traces, sample=0.1, out=tmp_path)
        judged(self.traces, sample=0.2, out=tmp_path)
        with pytest.raises(jk.InputError, match="differs in: sample"):
            judged(self.traces, sample=0.1, out=tmp_path)

    @pytest.mark.parametrize("share", [0, 10, float("nan"), 1e-9])
    def test_share_that_selects_nothing_is_refused(self, share):
        with pytest.raises(jk.InputError, match="sample"):
            judged(self.traces, sample=share)
