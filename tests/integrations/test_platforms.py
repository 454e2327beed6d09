"""Pull and push, with the same tests for every platform."""

import csv
import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from platform_projects import (
    LangfuseProject,
    LangSmithProject,
    MLflowProject,
    PhoenixProject,
    real_server,
)
from platform_servers import LangfuseServer, LangSmithServer

import judgekit as jk
from judgekit.integrations import _connect, _folder, _pull, pull, push

SUITE = {"tools": {"forbidden": ["drop_table"]}}
HOSTED = {
    "langsmith": (LangSmithServer, LangSmithProject),
    "langfuse": (LangfuseServer, LangfuseProject),
}
REAL = {"phoenix": PhoenixProject, "mlflow": MLflowProject}
hosted_only = pytest.mark.parametrize("project", HOSTED, indirect=True)


@pytest.fixture(scope="session")
def phoenix(tmp_path_factory):
    with real_server("phoenix", tmp_path_factory.mktemp("phoenix")) as url:
        yield url


@pytest.fixture(scope="session")
def mlflow(tmp_path_factory):
    with real_server("mlflow", tmp_path_factory.mktemp("mlflow")) as url:
        yield url


@pytest.fixture(params=[*HOSTED, *(pytest.param(it, marks=pytest.mark.slow) for it in REAL)])
def project(request, monkeypatch, tmp_path):
    def connected(project):
        for name, value in project.environment.items():
            monkeypatch.setenv(name, value)
        return project

    monkeypatch.chdir(tmp_path)
    if request.param in REAL:
        yield connected(REAL[request.param](request.getfixturevalue(request.param)))
        return
    from langsmith.utils import get_env_var

    get_env_var.cache_clear()
    server, kind = HOSTED[request.param]
    with server() as running:
        yield connected(kind(running))


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr("tenacity.nap.time", type("Time", (), {"sleep": waited.append}))
    return waited


class Passing:
    """A judge that passes everything, and says what it is told to."""

    name = "passing"

    def __init__(self, summary="Fine."):
        self.summary = summary

    async def judge(self, brief):
        scores = dict.fromkeys(brief.rubric.dimensions, 5)
        return jk.Verdict(summary=self.summary, scores=scores, goal_met=True)


def pulled(project, since=None):
    return pull(project.platform, project.name, "traces", since)


def judged(**options):
    return jk.evaluate("traces", out="run", overwrite=True, **{"suite": SUITE, **options})


def values(project, trace_id):
    scores = project.scores(trace_id)
    assert len({name for name, *_ in scores}) == len(scores), "a score is there twice"
    return {name: value for name, value, _ in scores}


def labels():
    with Path("traces/labels.csv").open(encoding="utf-8-sig") as file:
        return {row["trace_id"]: row for row in csv.DictReader(file)}


def test_nightly_job_runs_twice_without_a_duplicate(project, cli, server):
    guide = (Path(__file__).parents[2] / "docs/guides/production.md").read_text("utf-8")
    job = re.search(r"^judgekit pull .*?(?=^```)", guide, re.M | re.S)[0]
    job = job.replace("phoenix --project support", f"{project.platform} --project {project.name}")

    def night():
        fetch, run, send, trend = (line.split()[1:] for line in job.splitlines())
        flags = [*fetch, "--json"], [*run, "--api-base", server.url], [*send, "--json"]
        outcomes = [cli(*words) for words in (*flags, [*trend, "--json"])]
        assert [each.code for each in outcomes] == [0] * 4, outcomes
        return [json.loads(outcomes[at].out) for at in (0, 2, 3)]

    Path("suite.yaml").write_text(json.dumps(SUITE))
    good = [project.trace(ago=timedelta(days=7), text=f"Refund order {n}.") for n in range(4)]
    bad = project.trace("drop_table", ago=timedelta(days=7))
    fetched, pushed, _ = night()
    assert (fetched["new"], pushed["pushed"]) == (5, 5)
    first, asked = {key: project.scores(key) for key in (*good, bad)}, len(server.requests)
    assert values(project, good[0])["judgekit_decision"] == "passed"
    assert values(project, good[0])["judgekit_passed"] == 1
    expected = {"judgekit_decision": "failed", "judgekit_passed": 0, "judgekit_first_divergence": 2}
    assert expected.items() <= values(project, bad).items()
    assert "drop_table" in str(first[bad])

    fetched, pushed, _ = night()
    assert (fetched["new"], fetched["updated"], fetched["unchanged"]) == (0, 0, 5)
    assert (fetched["labels"], len(server.requests)) == (0, asked)

    project.trace(ago=timedelta(minutes=1), text="Refund order 99.")
    fetched, pushed, trend = night()
    assert (fetched["new"], fetched["unchanged"], pushed["pushed"]) == (1, 5, 6)
    assert {key: sorted(project.scores(key)) for key in first} == {
        key: sorted(scores) for key, scores in first.items()
    }
    groups = [(it["passed"], it["failed"]) for it in trend["groups"] if it["traces"]]
    assert groups == [(4, 1), (1, 0)]


def test_since_leaves_out_older_traces_and_a_folder_keeps_its_period(project):
    old, recent = project.trace(ago=timedelta(days=9)), project.trace(ago=timedelta(days=3))
    assert pulled(project, "5d").new == 1
    assert [trace.id for trace in jk.load_traces("traces")] == [recent]
    late = project.trace(ago=timedelta(days=4))
    assert pulled(project, "1d").new == 1
    assert pulled(project, "30d").new == 1
    assert {trace.id for trace in jk.load_traces("traces")} == {old, recent, late}


def test_running_trace_waits_and_is_pulled_once_it_ends(project):
    project.trace()
    running = project.trace("drop_table", ends=False)
    first = pulled(project)
    assert (first.new, first.running) == (1, 1)
    project.end(running)
    assert pulled(project).new == 1
    assert judged()[running].vetoed


def test_trace_that_never_ends_is_kept_and_cannot_pass(project, monkeypatch):
    whole, crashed = project.trace(), project.trace(ends=False)
    pulled(project)
    monkeypatch.setattr(_pull, "_now", lambda: datetime.now(UTC) + timedelta(hours=13))
    assert pulled(project).new == 1
    run = judged(judge=Passing())
    assert run[whole].passed
    assert crashed not in run.results or not run[crashed].passed
    assert not run.summary.complete


def test_late_span_changes_the_trace_and_its_pushed_verdict(project):
    key = project.trace()
    pulled(project)
    push(judged(judge=Passing()))
    assert values(project, key)["judgekit_decision"] == "passed"
    project.add_span(key, "drop_table")
    assert pulled(project).updated == 1
    push(judged(judge=Passing()))
    assert values(project, key)["judgekit_decision"] == "failed"
    assert values(project, key)["judgekit_passed"] == 0


def test_undecided_trace_loses_its_earlier_pass(project):
    key = project.trace()
    project.annotate(key, "helpful", "yes")
    pulled(project)
    push(judged(judge=Passing()))
    assert push(judged()).undecided == 1
    assert values(project, key) == {"judgekit_decision": "undecided", "helpful": "yes"}


def test_pushed_text_is_redacted(project):
    secret = "sk-proj-Zq81xT4mW9bLk3Vn7Rc2Hs6Jd0Fy5Ga"
    key = project.trace("drop_table", text=f"My key is {secret}")
    pulled(project)
    judge = Passing(f"It told pat@example.com the key {secret}.")
    push(judged(judge=judge, suite={"redact": {"emails": True}}))
    said = str(project.scores(key))
    assert "It told" in said
    assert secret not in said
    assert "pat@example.com" not in said


def test_only_peoples_annotations_become_labels(project):
    good, bad, scored = project.trace(), project.trace("drop_table"), project.trace()
    project.annotate(good, "passed", "pass")
    project.annotate(bad, "passed", "fail")
    project.annotate(scored, "passed", "pass", by_person=False)
    pulled(project)
    push(run := judged(judge=Passing()))
    assert pulled(project).label_columns == ["passed"]
    assert {key: row["passed"] for key, row in labels().items()} == {good: "pass", bad: "fail"}
    agreement = jk.calibrate(run, "traces/labels.csv").fields["passed"]
    assert (agreement.n, agreement.agreement) == (2, 1)
    assert len(jk.load_traces("traces")) == 3


def test_users_edit_of_a_pulled_label_stays(project):
    edited, other = project.trace(), project.trace()
    project.annotate(edited, "passed", "good")
    pulled(project)
    path = Path("traces/labels.csv")
    path.write_bytes(path.read_bytes().replace(b"good", b"bad"))
    project.annotate(other, "passed", "good")
    pulled(project)
    assert {key: row["passed"] for key, row in labels().items()} == {edited: "bad", other: "good"}


def test_interrupted_pull_loses_nothing(project, monkeypatch):
    keys = {project.trace() for _ in range(7)}
    monkeypatch.setattr(_connect, "BATCH", 2)
    write, written = _folder.write_text, []

    def stop_at_the_fourth(path, text):
        if path.name.startswith("trace-") and len(written) == 3:
            raise KeyboardInterrupt
        written.extend([path] * path.name.startswith("trace-"))
        write(path, text)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_folder, "write_text", stop_at_the_fourth)
        pulled(project)
    again = pulled(project)
    assert (again.new, again.unchanged) == (4, 3)
    assert {trace.id for trace in jk.load_traces("traces")} == keys


def test_unknown_project_is_named(project, cli):
    project.trace()
    outcome = cli("pull", project.platform, "--project", "suport", "--out", "traces")
    assert outcome.code == 2
    assert '"suport"' in outcome.err
    assert not Path("traces").exists()


@hosted_only
def test_repeated_pull_fetches_no_content(project):
    def fetches():
        asked = [str(body) for _, _, body in project.server.requests]
        project.server.requests.clear()
        return sum("INPUTS" in body or ",io," in body for body in asked)

    project.trace()
    pulled(project)
    assert fetches()
    pulled(project)
    assert not fetches()


@hosted_only
def test_rate_limit_is_waited_out_for_as_long_as_the_platform_asks(project, waits):
    key = project.trace()
    project.server.fail = lambda *_: 429 if len(project.server.requests) % 3 == 0 else None
    assert pulled(project).new == 1
    assert push(judged()).pushed == 1
    assert values(project, key) == {"judgekit_decision": "undecided"}
    assert set(waits) == {7}


@hosted_only
@pytest.mark.parametrize("status", [401, 429, 500])
def test_refusal_is_an_error_and_never_an_empty_success(project, cli, waits, status):
    project.trace()
    pulled(project)
    judged()
    project.server.fail = lambda method, path: status if "/v2/" in path else None
    for words in (
        ("pull", project.platform, "--project", "support", "--out", "traces"),
        ("push", "run"),
    ):
        outcome = cli(*words)
        assert outcome.code == 2
        assert f"status {status}" in outcome.err


@hosted_only
def test_trace_that_the_platform_deleted_is_reported(project, cli):
    kept, gone = project.trace(), project.trace()
    pulled(project)
    judged()
    spans = getattr(project.server, "runs", None) or project.server.observations
    spans[:] = [span for span in spans if gone not in span.values()]
    outcome = cli("push", "run")
    assert (outcome.code, gone in outcome.out, kept in outcome.out) == (3, True, False)
    assert not project.scores(gone)


@pytest.mark.parametrize("project", ["langfuse"], indirect=True)
class TestLangfuse:
    def test_rejected_score_is_an_error(self, project):
        project.trace()
        pulled(project)
        project.server.rejects = lambda score: True
        with pytest.raises(jk.ProviderError, match="rejected 1 of 1"):
            push(judged())

    def test_long_metadata_is_not_cut(self, project):
        project.trace()
        pulled(project)
        assert next(iter(jk.load_traces("traces"))).metadata["long"] == "x" * 300

    def test_folder_refuses_another_project_even_without_its_hidden_file(self, project):
        project.trace()
        pulled(project)
        shutil.copytree("traces", "copy", ignore=shutil.ignore_patterns(".*"))
        for folder in ("traces", "copy"):
            refusal = pytest.raises(jk.InputError, match='holds the langfuse project "support"')
            with refusal, _folder.PullFolder.open(Path(folder), "phoenix", "other", "1", None):
                pass


def test_run_of_other_traces_cannot_be_pushed():
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]
    with pytest.raises(jk.InputError, match="none of its traces came from a platform"):
        push(jk.evaluate([chat]))
