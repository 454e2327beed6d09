import judge_public_traces as study
import pytest
from public_traces import hotpotqa, tau_bench

import judgekit as jk


def test_both_sets_go_through_litellm_and_a_rerun_makes_no_request(public_data, server, capsys):
    arguments = [str(public_data), "--judge", "openai/scripted", "--api-base", server.url]
    study.main(arguments)
    printed = capsys.readouterr().out
    assert "200 of 200 traces" in printed
    assert "125 of 125 traces" in printed
    server.requests.clear()
    study.main(arguments)
    assert server.requests == []


def test_rules_agree_with_the_airline_reward_in_three_to_five_segments(public_data):
    data = tau_bench(public_data / "tau-bench")
    run = data.evaluate(jk.RulesJudge(), with_answer_key=True)
    assert round(jk.calibrate(run, gold=data.gold()).fields["outcome_passed"].kappa, 2) >= 0.98
    assert study.decisions(run, data)[0] == 200
    assert study.labelled_pass_hat_k(data) == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    longer = [result for result in run if len(run.traces[result.trace_id].steps) > 5]
    assert {len(result.segments) for result in longer} == {3, 4, 5}


def test_rules_agree_with_the_people_who_labelled_hotpotqa(public_data):
    data = hotpotqa(public_data / "AgentProcessBench")
    run = data.evaluate(jk.RulesJudge(), with_answer_key=True)
    assert jk.calibrate(run, gold=data.gold()).fields["outcome_passed"].kappa >= 0.7
    decided, passes, right = study.decisions(run, data)
    assert decided >= 0.8 * len(data.records)
    assert right >= 0.95 * passes > 0
