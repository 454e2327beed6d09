from importlib.resources import files

import pytest

import judgekit as jk

DEMO = files("judgekit.demo")
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


@pytest.fixture
def demo_run(tmp_path):
    """The demo by rules: 26 of its 36 traces pass, and disk-build2-a is vetoed."""
    return jk.evaluate(DEMO / "traces.jsonl", suite=DEMO / "suite.yaml", out=tmp_path / "run")


@pytest.fixture
def gold():
    return DEMO / "gold.csv"


@pytest.fixture
def visit(page):
    """Opens a report, and fails the test on any error, dialog or request that comes of it."""
    troubles = []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda asked: asked.is_navigation_request() or troubles.append(asked.url))
    page.context.set_offline(True)

    def go(folder, fragment=""):
        page.goto((folder / "report.html").as_uri() + fragment)
        return page

    yield go
    assert troubles == []


@pytest.fixture
def fits(page):
    """For a test whose steps do not depend on the width: its last state fits both."""
    yield
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate(OVERFLOW) <= 0


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"])
def width(request, page):
    page.set_viewport_size({"width": request.param, "height": 720})
    yield request.param
    assert page.evaluate(OVERFLOW) <= 0
