"""`align`: teach a judge the raters' standard, and measure the gain on labels that it never saw."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from judgekit.agreement import gold_set, with_labels
from judgekit.judges import JudgeLike, LLMJudge, as_judge
from judgekit.llm import Batch, CostLimit, RunContext
from judgekit.pipeline import judge_for, run_blocking
from judgekit.schema import (
    AlignedOn,
    Alignment,
    InputError,
    JudgeError,
    Manifest,
    Suite,
    count,
    require_at_least,
    some,
)
from judgekit.store import (
    LabelsLike,
    RequestFiles,
    StoredRun,
    SuiteLike,
    file_errors,
    load_suite,
    require_unedited_guidelines,
    save_guidelines,
)
from judgekit.tuning._learning import Learning
from judgekit.tuning._split import split_labels

PathText = str | PathLike[str]
DEFAULT_ROUNDS = 3
_JUDGE_SETTINGS = "strategy language max_request_tokens max_extra_requests max_answer_tokens"


def align(
    run: StoredRun | PathText,
    gold: LabelsLike | None = None,
    *,
    judge: JudgeLike = None,
    out: PathText | None = None,
    overwrite: bool = False,
    field: str | None = None,
    held_out: float = 0.5,
    seed: int = 0,
    rounds: int = DEFAULT_ROUNDS,
    suite: SuiteLike | None = None,
    gold_score: str | None = None,
    threshold: float | None = None,
    columns: Mapping[str, str] | None = None,
    no_label: Collection[str] = (),
    same_traces: bool = False,
    dry_run: bool = False,
    max_cost: float | None = None,
    offline: bool = False,
    batch: bool = False,
    answers: PathText | Sequence[PathText] = (),
) -> Alignment:
    """Learn guidelines from a part of the labels, and measure them on the rest.

    >>> import judgekit as jk
    >>> chats = [{"id": n, "messages": [{"role": "user", "content": f"Hi {n}"}]} for n in range(5)]
    >>> gold = [{"trace_id": n, "passed": n > 2} for n in range(5)]
    >>> align(jk.evaluate(chats), gold, judge="openai/gpt-6-sol")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    judgekit...InputError: too few labels: ... needs at least 20 traces of 6 tasks. Label 15 more...

    Args:
        run: A run, or its folder.
        gold: The labels. They are as in `calibrate`, and so are `gold_score`, `threshold`,
            `columns`, `no_label` and `same_traces`.
        judge: An `LLMJudge` or a model's name. By default, the suite's, or else the run's. Any
            guidelines that it has are kept, and added to.
        out: The YAML file to write the guidelines to.
        overwrite: Replace `out` even if a person has edited it, or these are not recommended.
        field: Improve only this field. By default, every decision that is labelled.
        held_out: The share of the labelled tasks that is kept to measure the gain.
        seed: Decides which tasks those are.
        rounds: How many versions of the guidelines to write at most.
        suite: The run's suite. It is needed only for its judge, or its patterns to redact.
        dry_run: Call no model, and give in `spend` what all rounds would cost.
        max_cost: The most US dollars to spend.
        offline: Answer from the cache alone.
        batch: Write the requests to batch files, in a folder beside `out`.
        answers: The provider's output files for the last batch.
    """
    if not 0 < held_out < 1:
        raise InputError(f"held_out is {held_out:g}. Give a share between 0 and 1, such as 0.5.")
    require_at_least(1, rounds=rounds)
    require_at_least(0, max_cost=max_cost)
    run = run if isinstance(run, StoredRun) else StoredRun.open(run)
    suite = None if suite is None else load_suite(suite)
    model = _model_judge(judge if suite is None else judge_for(suite, judge), run.manifest)
    path = None if out is None else Path(out).expanduser()
    if path:
        require_unedited_guidelines(path, overwrite)
    gold = gold_set(run, gold, gold_score, threshold)
    pairing = with_labels(run, gold, columns, no_label, [field] if field else None, same_traces)
    known = model.guidelines.sources() if model.guidelines else AlignedOn()
    split = split_labels(pairing, held_out, seed, known)
    learning = Learning(run, model, split, _suite_of(run.manifest, suite), rounds)

    limit = None if max_cost is None else CostLimit(max_cost)
    context = RunContext(offline=offline, dry_run=dry_run, cost_limit=limit)
    warnings = pairing.warnings()
    if unmatched := [key for key in pairing.second.opinions if key not in run.results]:
        warnings.append(f"Labelled ids that match no trace: {len(unmatched)} ({some(unmatched)}).")
    if (batch or answers) and not dry_run:
        if path is None:
            raise InputError("a batch needs out, as its files are written beside that.")
        files = [answers] if isinstance(answers, str | PathLike) else answers
        outcome = _batch_round(learning, context, path, files, warnings)
    else:
        outcome = _outcome(learning, context)
    alignment = Alignment(
        judge=model.name,
        field=split.field,
        learned_from=[each.trace_id for each in split.learning],
        held_out=[each.trace_id for each in split.held_out],
        spend=context.spend,
        notes=[*pairing.notes(), *learning.notes, *sorted(context.notes)],
        warnings=warnings,
        **outcome,
    )
    return _saved(alignment, path, overwrite) if path else alignment


def judge_settings(manifest: Manifest) -> dict[str, Any]:
    """The arguments of `LLMJudge` that a run records, but for its server, prompts and options."""
    recorded = {} if manifest.judge_code_hash else manifest.judge  # a user's own may be anything
    return {name: recorded[name] for name in _JUDGE_SETTINGS.split() if name in recorded}


def require_runs_judge(judge: LLMJudge, manifest: Manifest) -> None:
    """For a judge made from a run. No request goes to an address that only a file names."""
    for name in ("api_base", "prompts", "options", "guidelines"):
        if judge.settings.get(name) != manifest.judge.get(name):
            raise InputError(
                f"the run's judge differs in its {name}. Name the judge to align with --judge "
                "and its other flags, such as --api-base (judge=)."
            )


def _model_judge(given: JudgeLike, manifest: Manifest) -> LLMJudge:
    if given is None and (settings := judge_settings(manifest)):
        given = LLMJudge(manifest.judge["name"], **settings)
        require_runs_judge(given, manifest)
    judge = as_judge(given)
    if not isinstance(judge, LLMJudge):
        raise InputError(
            "align writes guidelines for judgekit's own model judge. Name a model with --judge "
            "(judge=), or give an LLMJudge."
        )
    return judge


def _suite_of(manifest: Manifest, given: SuiteLike | None) -> Suite:
    """The run's way of judging, and what to hide in the notes and the guidelines."""
    if given is None and manifest.has_redaction_patterns:
        raise InputError(
            "the run's suite has patterns to redact, which the raters' notes need too. "
            "Give that suite with --suite (suite=)."
        )
    if given is None or manifest.suite is None:
        return manifest.suite or load_suite(given)
    suite = load_suite(given)
    return manifest.suite.model_copy(update={"redact": suite.redact, "rules": suite.rules})


def _outcome(learning: Learning, context: RunContext) -> dict[str, Any]:
    try:
        with context.active():
            return run_blocking(learning.outcome()) or {"incomplete": "this is a dry run."}
    except JudgeError as error:
        if context.dry_run:
            raise InputError(f"the dry run cannot go on: {error}") from None
        return {"incomplete": str(error)}


def _batch_round(
    learning: Learning,
    context: RunContext,
    out: Path,
    answers: Sequence[PathText],
    warnings: list[str],
) -> dict[str, Any]:
    folder = out.with_name(f"{out.stem}-batch")
    with file_errors(folder, "written"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with RequestFiles(folder) as files:
        batch = context.batch = Batch(files.add)
        for path in answers:
            batch.read_answers(Path(path).expanduser())
        outcome = _outcome(learning, context)
        missing = batch.missing(files.earlier_ids() if answers else [])
        requests = {str(path): number for path, number in files.commit().items()}
    for what, lines in ("failed", batch.failed), ("unknown", batch.unknown), ("missing", missing):
        warnings += [f"{count(len(lines), f'{what} answer')}: {some(lines, 3)}"] * bool(lines)
    waiting = {"incomplete": "it waits for the answers to a batch.", "requests": requests}
    return waiting if requests else outcome


def _saved(alignment: Alignment, path: Path, overwrite: bool) -> Alignment:
    """Guidelines that are in use do not give way to ones that showed no gain."""
    if not alignment.guidelines:
        return alignment
    if not (alignment.recommended or overwrite) and path.exists() and path.stat().st_size:
        note = f"{path} is left as it was. To replace it all the same, add --overwrite."
        return alignment.model_copy(update={"notes": [*alignment.notes, note]})
    change = alignment.fields[alignment.field]
    comments = [
        f"Guidelines for {alignment.judge}, by judgekit align. Use them with run --guidelines.",
        change.describe(f"Held-out {alignment.field}", "before", "after")[0],
        alignment.headline(),
        "You can edit them, and then calibrate again. Keep aligned_on: calibrate leaves those out.",
    ]
    save_guidelines(alignment.guidelines, path, comments, overwrite)
    return alignment.model_copy(update={"path": str(path)})
