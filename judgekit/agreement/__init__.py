"""How far to trust a judge: against people's labels, and against another judge."""

from judgekit.agreement._calibrate import calibrate, gold_set, with_labels
from judgekit.agreement._change import Compared, kappa_change
from judgekit.agreement._crosscheck import crosscheck, disagreement
from judgekit.agreement._opinions import opinion_of_result, run_folder
from judgekit.agreement._pairing import Pairing, class_of, is_same
from judgekit.agreement._trust import judge_identity, probe_note, run_trust, tied_to_cases, trust

__all__ = [
    "Compared",
    "Pairing",
    "calibrate",
    "class_of",
    "crosscheck",
    "disagreement",
    "gold_set",
    "is_same",
    "judge_identity",
    "kappa_change",
    "opinion_of_result",
    "probe_note",
    "run_folder",
    "run_trust",
    "tied_to_cases",
    "trust",
    "with_labels",
]
