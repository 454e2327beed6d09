import json
from pathlib import Path

import causes_study
from builders import call, reply, trace, user
from report_helpers import faulting
from scripted_server import Asked

import judgekit as jk


def test_the_share_is_of_the_failures_that_the_reader_assigns_alike(tmp_path, capsys):
    policy = "Confirm each refund with the user first. " * 1500
    for n in range(5):
        record = trace(user(f"Go {n}."), call("refund"), reply("Done."), instructions=policy)
        judge = faulting(2, "refund", f"Fault {n}.")
        jk.evaluate([record], judge=judge, out=tmp_path / f"run{n}")
    work, runs = tmp_path / "work", [str(path) for path in sorted(tmp_path.iterdir())]
    for unsure_of in ("none", "none", "Fault 3"):
        causes_study.main([str(work), *runs])
        *_, request = json.loads((work / "asked.json").read_text())
        answer = Asked(request, {}, 1).causes(
            lambda text, odd=unsure_of: odd not in text and "Errs"
        )
        Path(request["file"]).with_suffix(".json").write_text(json.dumps(answer))
    causes_study.main([str(work), *runs])
    out = capsys.readouterr().out
    assert "4/t: Errs; the reader: Other" in out and "Under the same cause: 80% (" in out
