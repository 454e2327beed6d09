import gc

import pytest

import judgekit as jk

CHAT = [{"role": "user", "content": "2 + 2?"}, {"role": "assistant", "content": "4"}]


@pytest.fixture
def thresholds():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


@pytest.mark.parametrize(("own", "in_the_run"), [(700, 50_000), (0, 0), (90_000, 90_000)])
def test_a_run_collects_less_often_and_gives_the_setting_back(thresholds, own, in_the_run):
    gc.set_threshold(own)
    seen = []
    jk.evaluate([CHAT], on_result=lambda _: seen.append(gc.get_threshold()[0]))
    with pytest.raises(jk.InputError):
        jk.evaluate([CHAT], rubric="no such rubric")
    assert (seen, gc.get_threshold()[0]) == ([in_the_run], own)
