import builders
from builders import call, reply, user
from hypothesis import given
from hypothesis import strategies as st

from judgekit.judges import segment
from judgekit.judges._excerpts import step_tokens
from judgekit.schema import ToolPolicy

POLICY = ToolPolicy()
texts = st.builds(
    lambda word, n: word * n, st.sampled_from(["ok ", "why? ", "订单"]), st.integers(1, 200)
)
steps = st.one_of(
    st.builds(call, st.sampled_from(["get_order", "refund"]), texts, st.none() | st.just("Error")),
    st.fixed_dictionaries(
        {
            "kind": st.sampled_from(["user", "plan", "thought", "reply", "memory", "checkpoint"]),
            "text": texts,
            "agent": st.sampled_from([None, "a", "b"]),
            "source_id": st.sampled_from([None, "0", "1"]),
        }
    ),
)
traces = (
    st.integers(1, 70)
    .flatmap(lambda n: st.lists(steps, min_size=n, max_size=n))
    .map(lambda listed: builders.trace(*listed))
)
capacities = st.integers(100, 6000)


def cuts(trace):
    return [(each.stage, each.first_step, each.last_step) for each in segment(trace, POLICY)]


@given(traces, capacities)
def test_every_step_is_in_exactly_one_segment_in_order(trace, capacity):
    segments = segment(trace, POLICY, capacity)
    covered = [n for each in segments for n in range(each.first_step, each.last_step + 1)]
    assert covered == list(range(1, len(trace.steps) + 1))
    assert all(each.first_step <= each.last_step for each in segments)


@given(traces)
def test_same_trace_gives_the_same_cut_of_one_or_three_to_five(trace):
    assert cuts(trace) == cuts(type(trace).model_validate_json(trace.model_dump_json()))
    assert len(cuts(trace)) in ([1] if len(trace.steps) <= 5 else [3, 4, 5])


@given(traces.filter(lambda trace: len(trace.steps) > 5), capacities)
def test_only_a_single_step_may_exceed_the_capacity(trace, capacity):
    for each in segment(trace, POLICY, capacity):
        own = trace.steps[each.first_step - 1 : each.last_step]
        assert len(own) == 1 or sum(map(step_tokens, own)) <= capacity


def test_cuts_fall_on_the_stage_changes():
    lookups = [call("get_order", id=n) for n in range(3)]
    changes = [call("refund", id=n) for n in range(3)]
    trace = builders.trace(user("Refund."), *lookups, *changes, *lookups)
    assert cuts(trace) == [("gather", 1, 4), ("act", 5, 7), ("verify", 8, 10)]


def test_cuts_fall_on_new_requests_and_hand_offs():
    turns = [step for n in range(3) for step in (user("Go."), call("get", n=n), reply("Here."))]
    assert [first for _, first, _ in cuts(builders.trace(*turns))] == [1, 4, 7]
    speakers = [reply("Words.", agent=agent) for agent in "aaaabbbccccc"]
    assert [first for _, first, _ in cuts(builders.trace(*speakers))] == [1, 5, 8]


def test_trace_without_stage_changes_is_cut_evenly():
    trace = builders.trace(*[call("search", q="x")] * 12)
    assert cuts(trace) == [("gather", 1, 4), ("gather", 5, 8), ("gather", 9, 12)]
