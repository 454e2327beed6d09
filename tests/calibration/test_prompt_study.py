import json
from dataclasses import replace
from pathlib import Path

import prompt_study
from prompt_samples import samples
from scripted_server import Asked, deduction


def test_no_task_is_both_revised_on_and_scored(public_data):
    for revised, scored in zip(
        *(samples(public_data, p) for p in ("revise", "score")), strict=True
    ):
        tasks = [record["task_id"] for record in revised.records + scored.records]
        assert len(tasks) == len(set(tasks))
        assert len(revised.records) == len(tasks) // 4


def test_rounds_keep_a_tasks_requests_apart_and_count_first_faults(
    public_data, tmp_path, monkeypatch, capsys
):
    few = [replace(data, records=data.records[:1]) for data in samples(public_data, "revise")]
    monkeypatch.setattr(prompt_study, "samples", lambda *_: few)
    for _ in range(8):
        prompt_study.main([str(public_data), str(tmp_path), "revise"])
        if "Waiting" not in (printed := capsys.readouterr().out):
            break
        index = json.loads((tmp_path / "asked.json").read_bytes())
        for each in index:
            asked = Asked({"messages": each["messages"]}, {}, 1)
            answer = json.dumps(asked.verdict())
            if each["strategy"] == "whole" and len(each["messages"]) == 2:
                misquote = json.dumps(asked.verdict(deductions=[deduction(1, "never said")]))
                answer = {"tau-bench": "Five.", "Who&When": misquote}.get(each["data_set"], answer)
            Path(each["file"]).with_suffix(".json").write_text(answer)
    files = {(Path(each["file"]), each["data_set"]) for each in index}
    assert len({(path.parent, task) for path, task in files}) == len(files)
    whole = printed.partition("\nwhole\n")[2]
    first = sum(each["strategy"] == "whole" and len(each["messages"]) == 2 for each in index)
    assert f"valid at once: {first - 1} of {first}," in whole
    assert "quotes verified at once: 0 of 1" in whole
