"""How far to trust a judge: against people's labels, and against another judge."""

from judgekit.agreement._calibrate import calibrate
from judgekit.agreement._crosscheck import crosscheck, disagreement
from judgekit.agreement._opinions import run_folder
from judgekit.agreement._trust import judge_identity, probe_note, run_trust, tied_to_cases, trust

__all__ = [
    "calibrate",
    "crosscheck",
    "disagreement",
    "judge_identity",
    "probe_note",
    "run_folder",
    "run_trust",
    "tied_to_cases",
    "trust",
]
