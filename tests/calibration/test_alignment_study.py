import json
import re
from pathlib import Path

import alignment_study
from scripted_server import Asked, deduction

RULE = "A hand-over fails."


def answer(messages):
    """A model that learns the house rule from any dispute, and passes all else."""
    asked = Asked({"messages": messages}, {}, 0)
    if disputed := re.findall(r'^# Run "(.+)": disputed', asked.text, re.M):
        return {"guidelines": [{"text": RULE, "traces": disputed}]}
    found = re.search(r"^\[step (\d+)\] tool_call: (transfer_to_human_agents)", asked.text, re.M)
    if found and RULE in asked.text:
        dimension = next(iter(asked.verdict()["scores"]))
        return asked.verdict(deductions=[deduction(int(found[1]), found[2], "critical", dimension)])
    return asked.verdict()


def test_study_runs_to_its_figures(public_data, tmp_path, capsys):
    for _ in range(12):
        alignment_study.main([str(public_data), str(tmp_path)])
        if "Waiting" not in (printed := capsys.readouterr().out):
            break
        for each in json.loads((tmp_path / "asked.json").read_text()):
            Path(each["file"]).with_suffix(".json").write_text(json.dumps(answer(each["messages"])))
    airline, hotpot = printed.split("HotpotQA")
    assert re.search(r"kappa 0.00 .* before, 1.00 .* after, n=20", airline)
    assert ("Recommended" in airline, "Not recommended" in hotpot) == (True, True)
