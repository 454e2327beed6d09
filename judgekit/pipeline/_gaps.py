"""What a run could not judge, and the next step that would let it."""

from judgekit.pipeline._intake import Intake
from judgekit.schema import RULES_JUDGE, Summary


def gaps_of(summary: Summary, intake: Intake) -> list[str]:
    gaps = []
    by_rules = summary.judge == RULES_JUDGE
    if by_rules and not intake.has_answer_key:
        gaps.append(
            "No case says what the outcome should be, so no trace can pass. Give --cases with "
            "the traces' task_id and expected_actions, expected_state, expected_answer or must_say."
        )
    if by_rules:
        gaps.append(
            "No model read the traces, and rules cannot see a misread result, an invented fact "
            "or a broken policy. Add --judge MODEL."
        )
    if by_rules and any(" was not decided: " in cause for cause in summary.unchecked):
        gaps.append(
            "Rules decide only the answers that are certain. A model settles the others "
            "(--judge MODEL), or you do (judgekit review RUN)."
        )
    if not intake.has_safety_rule:
        gaps.append(
            "No safety rule is declared, so nothing can be vetoed. "
            "`judgekit init TRACES` drafts a suite."
        )
    if intake.guesses_read_only:
        gaps.append(
            "Which tools change state was guessed from their names. "
            "List the others under tools.read_only in the suite."
        )
    return gaps
