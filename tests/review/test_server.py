"""What the page's server answers, and to whom."""

import json
from urllib.parse import urlsplit

import pytest

import judgekit as jk

PASS = {"passed": True}


@pytest.fixture
def served(ruled):
    with jk.Review(ruled, "sample").serve("ann") as running:
        yield running


def test_it_listens_on_loopback_and_a_taken_port_is_reported(served, ruled):
    address = urlsplit(served.url)
    assert served._server.socket.getsockname() == ("127.0.0.1", address.port)
    with pytest.raises(jk.InputError, match=f"port {address.port} cannot be used"):
        jk.Review(ruled).serve("bo", port=address.port)


def test_nothing_is_read_or_written_without_the_token(served, ruled, ask):
    cut_short = urlsplit(served.url).path[:-2]
    for path in ("/", "/page.js", "/overview", "/trace/0", f"{cut_short}/trace/0"):
        assert ask(served, path)[0] == 403
    assert ask(served, f"{cut_short}/label/0", PASS)[0] == 403
    assert not (ruled.path / "labels.csv").exists()
    assert ask(served, "trace/0")[0] == 200


def test_other_origins_and_hosts_are_refused_even_with_the_token(served, ruled, ask):
    port = urlsplit(served.url).port
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},
        {"Host": f"other.example:{port}"},
        {"Host": f"other.example:{port}", "Origin": f"http://other.example:{port}"},
    ):
        assert ask(served, "label/0", PASS, **headers)[0] == 403
        assert ask(served, "trace/0", **headers)[0] == 403
    assert not (ruled.path / "labels.csv").exists()
    own = f"localhost:{port}"
    assert ask(served, "label/0", PASS, Host=own, Origin=f"http://{own}")[0] == 200


def test_only_the_pages_own_files_and_traces_are_served(served, ask):
    for path in ("_page.py", "%2e%2e/__init__.py", "none.js", "trace/8", "trace/-1", "label/0"):
        assert ask(served, path)[0] == 404


def test_an_invalid_label_is_refused_and_not_saved(served, ruled, ask):
    for body in (
        "not JSON",
        {},
        {"passed": "maybe"},
        PASS | {"scores": {"planning": 6}},
        PASS | {"scores": {"charm": 3}},
        PASS | {"first_divergence": 0},
        PASS | {"first_divergence": 11},
        PASS | {"note": "x" * 10_001},
    ):
        assert ask(served, "label/0", body)[0] == 400, body
    assert not (ruled.path / "labels.csv").exists()


def test_nothing_of_the_verdict_is_sent_before_the_raters_own_label(judged, ask):
    review = jk.Review(judged, "sample")
    failed, passed = review.ids.index("long-3"), review.ids.index("long-0")
    with review.serve("ann") as ann, review.serve("bo") as bo:
        ask(bo, f"label/{failed}", PASS | {"note": "BO-SAYS"})
        sent = [ask(ann, path)[1] for path in (f"trace/{failed}", f"trace/{passed}", "overview")]
        for secret in ("JUDGE-SAYS", "BO-SAYS", "Wrong at step", "openai/"):
            assert secret not in "".join(sent)
        # Two traces with opposite verdicts differ only as the traces themselves do.
        assert sent[0].replace("long-3", "long-0").replace("1045", "1042") == sent[1]
        assert ask(ann, f"verdict/{failed}", {})[0] == 403
        ask(ann, f"label/{failed}", PASS)
        opinions = json.loads(ask(ann, f"verdict/{failed}", {})[1])["opinions"]
    assert [(each["passed"], each["score"]) for each in opinions] == [(False, 1), (True, 5)]
