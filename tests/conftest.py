import asyncio
import compileall
import gc
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from scripted_server import ScriptedServer

import judgekit as jk
from judgekit.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The imported libraries hold so many objects that a full garbage collection is slow.
gc.set_threshold(50_000)

SLOW_FILES = {"test_dask.py", "test_notebooks.py", "test_real_server.py"}
CHROMIUM_FLAGS = [
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    # Each new window would load two hidden pages for its address bar.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",
]


def pytest_sessionstart():
    """With PYTHONDONTWRITEBYTECODE set, every subprocess would compile the package again."""
    compileall.compile_dir(Path(jk.__file__).parent, quiet=2)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.name in SLOW_FILES or "public_data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_xdist_auto_num_workers(config):
    """Files that are named on the command line run without workers, which are slow to start."""
    return 0 if all(".py" in argument for argument in config.args) else None


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """No test sees the user's cache, key or server."""
    monkeypatch.setenv("COLUMNS", "160")
    for name in ("OPENAI_API_KEY", "OPENAI_API_BASE", "OPENAI_BASE_URL", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        monkeypatch.setenv("JUDGEKIT_CACHE_DIR", cache)
        yield


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def make_judge(server):
    def make(model="openai/scripted", **settings):
        return jk.LLMJudge(model, **{"api_base": server.url, **settings})

    return make


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def chromium():
    """Real Chromium, and the event loop in which Playwright drives it."""
    from playwright.sync_api import expect, sync_playwright

    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=30_000)  # the default of 5 s is too short on a busy machine
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield browser, loop
        asyncio._set_running_loop(loop)
        browser.close()


@pytest.fixture
def page(chromium):
    """A page that shares no state with other tests.

    Playwright marks its loop as running in this thread. The mark stays only during the test,
    because `asyncio.run` would fail in every later one.
    """
    browser, loop = chromium
    asyncio._set_running_loop(loop)
    try:
        yield browser.new_page()
        for context in browser.contexts:
            context.close()
    finally:
        asyncio._set_running_loop(None)
