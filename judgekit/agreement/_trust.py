"""Whether a calibration or a probe still applies to the judge of a run."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from judgekit.schema import (
    RULES_JUDGE,
    Calibration,
    FieldCalibration,
    Manifest,
    Probe,
    Trust,
    count,
    differing,
    fingerprint,
    some,
)
from judgekit.store import StoredRun

_MODEL_SETTINGS = ("prompts", "strategy", "language", "options")
_NO_CASE = fingerprint({}, length=8)
_VALID_FOR = timedelta(days=30)
# As in openai/…, us.anthropic.… and openai:…, but not the tag in mistral:instruct.
_PROVIDER = re.compile(r"^(.*/)?([a-z]+\.(?=[a-z])|[a-z_-]+:(?=[a-z][a-z-]*\d))*")
_RELEASE = re.compile(r"([-@:](latest|20\d\d-?\d\d-?\d\d|[01]\d[0-3]\d|00\d|v\d+:\d+))+$")


def trust(
    manifest: Manifest, calibration: Calibration | None, now: datetime | None = None
) -> Trust:
    """Say whether a run's judge is calibrated, never calibrated or stale."""
    warning = self_judging_warning(manifest)
    if calibration is None:
        why = "measure it against your own labels with judgekit calibrate"
        return Trust(status="never calibrated", why=why, warning=warning)
    if calibration.identity is None:
        why = "the calibration is not of a run, so it is tied to no model, prompts or rubric"
        return Trust(status="never calibrated", why=why, warning=warning)
    by_rules = calibration.identity.get("model") == RULES_JUDGE
    fields = calibration.fields if by_rules else calibration.judge_fields
    if not any(field.n for field in fields.values()):
        why = "no label could be compared with the judge's own verdict"
        return Trust(status="never calibrated", why=why, warning=warning)

    name, worst = min(fields.items(), key=lambda item: (item[1].acceptable, _rank(item[1])))
    if cause := _why_stale(manifest, calibration.identity, calibration.created_at, now):
        return Trust(status="stale", why=cause, field=name, kappa=worst.kappa, warning=warning)
    provisional = is_provisional(fields.values())
    lowest = f", the lowest of {len(fields)} fields" if len(fields) > 1 else ""
    standing = f"{'' if worst.acceptable else 'not '}acceptable at {calibration.mark:g}"
    is_this_run = calibration.run_created_at == manifest.created_at
    gold = "recorded scores" if calibration.gold_score else "labels"
    return Trust(
        status="calibrated",
        why=f"kappa {worst.figure_beside(calibration.mark)} on {worst.n} {gold} of {name}{lowest}; "
        f"{standing}{' (provisional)' if provisional else ''}",
        field=name,
        kappa=worst.kappa,
        acceptable=worst.acceptable,
        provisional=provisional,
        corrected_rates={
            key: field.corrected_rate
            for key, field in calibration.fields.items()
            if field.corrected_rate and is_this_run
        },
        warning=warning,
    )


def run_trust(run: StoredRun, calibration: Calibration | None) -> Trust:
    """`trust` as of today, with what the run was told of a probe."""
    then = run.summary.trust if run.finished else None
    return trust(run.manifest, calibration).model_copy(update={"probe": then and then.probe})


def probe_note(manifest: Manifest, probe: Probe) -> str:
    """What a probe says of a run's judge. The figures of another judge's are not shown."""
    then, now = probe.identity, judge_identity(manifest)
    if then.get("model") != now["model"]:
        return f"The probe is of another judge, {probe.judge}."
    changes = list(_changes(then, now))
    changes += ["the pass mark changed"] * (then.get("pass_mark") != now["pass_mark"])
    if changes:
        return f"The probe is stale: {' and '.join(changes)} since it was made."
    kinds = f" ({', '.join(probe.faults).replace('_', ' ')})" if probe.faults else ""
    return (
        f"Probe of {probe.created_at:%d %b %Y}{kinds} {probe.status}: {probe.why} "
        "Planted faults are easier than natural ones, so this is no calibration."
    )


def judge_identity(manifest: Manifest) -> dict[str, Any]:
    """What a probe is tied to. Rules and cases are not, as it measures the model alone."""
    pass_mark = (manifest.suite_hashes or {}).get("pass_mark")
    rules: dict[str, Any] = {"suite": None, "suite_keys": None, "code": {}, "cases": {}}
    return identity(manifest) | rules | {"pass_mark": pass_mark}


def _rank(field: FieldCalibration) -> float:
    """A kappa that was measured says more than one that is undefined."""
    return 2 if field.kappa is None else field.kappa


def is_provisional(fields: Collection[FieldCalibration]) -> bool:
    """More labels could change the result: a field is in doubt, and none clearly fails."""
    in_doubt = any(field.provisional for field in fields)
    return in_doubt and all(field.acceptable or field.provisional for field in fields)


def _why_stale(
    manifest: Manifest, then: dict[str, Any], made: datetime, now: datetime | None
) -> str | None:
    current = identity(manifest)
    causes = []
    if then.get("model") != current["model"]:
        causes.append(f"the model changed since {then.get('model')} was calibrated")
    elif changes := list(_changes(then, current)):
        causes.append(f"{' and '.join(changes)} since it was calibrated")
    if (age := (now or datetime.now(UTC)).astimezone(UTC) - made.astimezone(UTC)) > _VALID_FOR:
        causes.append(f"the calibration is {age.days} days old, and holds for {_VALID_FOR.days}")
    return ", and ".join(causes) or None


def _changes(then: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    """What either identity lacks, such as code in 1.0.0, counts as unchanged."""
    for name in (*_MODEL_SETTINGS, "rubric", "level"):
        if then.get(name, now[name]) != now[name]:
            yield f"the {name} changed"
    if settings := differing(then.get("settings", now["settings"]), now["settings"]):
        yield f"the judge's settings changed ({some(settings)})"
    if then.get("suite") not in (None, now["suite"]):
        keys = []
        if None not in (then.get("suite_keys"), now["suite_keys"]):
            keys = differing(then["suite_keys"], now["suite_keys"])
            keys += sorted(then["code"].keys() ^ now["code"].keys())
        yield f"the suite changed ({some(keys)})" if keys else "the suite changed"
    for name, own in then.get("code", {}).items():
        if now["code"].get(name, own) != own:
            yield f"the {name} changed"
    judge_codes = {then.get("judge_code"), now["judge_code"]} - {None}
    if len(judge_codes) > 1 and not settings:  # the hash covers the settings too
        yield "the judge's code or attributes changed"
    # A new task is no change. Nor is a task without its case, as no answer key decides it.
    known = then.get("cases", {})
    cases = {task: set(own) for task, own in now["cases"].items() if task in known}
    if tasks := [task for task, own in cases.items() if own - {_NO_CASE, *known[task]}]:
        yield f"the answer keys or cases changed ({count(len(tasks), 'task')}: {some(tasks, 3)})"


def identity(manifest: Manifest) -> dict[str, Any]:
    """What a calibration is tied to. The server's address is not, as a model may move."""
    judge = manifest.model_dump(mode="json", include={"judge"})["judge"]
    others = judge.keys() - {"name", "api_base", *_MODEL_SETTINGS}
    return {
        "model": judge["name"],
        **{name: judge.get(name) for name in _MODEL_SETTINGS},
        "settings": {name: fingerprint(judge[name]) for name in sorted(others)},
        "rubric": manifest.hashes.get("rubric"),
        "suite": manifest.hashes.get("suite"),
        "suite_keys": manifest.suite_hashes,
        "level": manifest.level,
        "code": manifest.code_hashes,
        "judge_code": manifest.judge_code_hash,
        "cases": manifest.case_hashes,
    }


def with_cases(run: StoredRun) -> Manifest:
    """The run's manifest. One that is unfinished, or of 1.0.0, gets its cases from the results."""
    if run.manifest.case_hashes:
        return run.manifest
    cases = defaultdict(set)
    for result in run:
        if result.case_hash and (result.task_id or not result.id_generated):
            cases[result.task_id or result.trace_id].add(result.case_hash)
    hashes = {task: sorted(own) for task, own in cases.items()}
    return run.manifest.model_copy(update={"case_hashes": hashes})


def tied_to_cases(calibration: Calibration, run: StoredRun) -> Calibration:
    """A calibration of 1.0.0 names no cases, but the run that it was made of does."""
    is_its_run = calibration.run_created_at == run.manifest.created_at
    if not is_its_run or (calibration.identity or {}).get("cases"):
        return calibration
    return calibration.model_copy(update={"identity": identity(with_cases(run))})


def self_judging_warning(manifest: Manifest) -> str | None:
    if manifest.judge.get("demo"):
        return (
            "The judge's answers are recorded. The demo's gold set is model-labelled, by the same "
            "model, so its kappa shows the method and proves nothing."
        )
    agents = set(map(_base_name, manifest.agent_models)) - {RULES_JUDGE}
    for role, judge in (("judge", manifest.judge), ("second judge", manifest.second_judge)):
        if judge and _base_name(judge["name"]) in agents:
            return (
                f"The {role}, {judge['name']}, is the model that the agent used, and may share "
                "its blind spots. Use a clearly stronger one."
            )
    return None


def _base_name(model: str) -> str:
    """A model's name without its provider and release date."""
    name = _PROVIDER.sub("", model.strip().lower())
    return re.sub(r"[._:\s]", "-", _RELEASE.sub("", name))
