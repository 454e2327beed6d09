"""Whether a calibration still speaks for the judge of a run."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any

from judgekit.schema import RULES_JUDGE, Calibration, FieldCalibration, Manifest, Trust

_FRESH_FOR = timedelta(days=30)
# As in openai/…, us.anthropic.… and openai:…, but not the tag in mistral:instruct.
_PROVIDER = re.compile(r"^(.*/)?([a-z]+\.(?=[a-z])|[a-z_-]+:(?=[a-z][a-z-]*\d))*")
_RELEASE = re.compile(r"([-@:](latest|20\d\d-?\d\d-?\d\d|[01]\d[0-3]\d|00\d|v\d+:\d+))+$")


def trust(
    manifest: Manifest, calibration: Calibration | None, now: datetime | None = None
) -> Trust:
    """A run's judge as calibrated, never calibrated or stale."""
    warning = self_judging(manifest)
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
    return Trust(
        status="calibrated",
        why=f"kappa {worst.figure_beside(calibration.mark)} on {worst.n} labels of {name}{lowest}; "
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


def identity(manifest: Manifest) -> dict[str, Any]:
    """What a calibration is tied to. The server's address is not, as a model may move."""
    settings = ("prompts", "strategy", "language", "options")
    by_rules = manifest.judge["name"] == RULES_JUDGE
    return {
        "model": manifest.judge["name"],
        **{name: manifest.model_dump(mode="json")["judge"].get(name) for name in settings},
        "rubric": manifest.hashes.get("rubric"),
        "suite": manifest.hashes.get("suite") if by_rules else None,
    }


def is_provisional(fields: Collection[FieldCalibration]) -> bool:
    """More labels could turn the whole: some field is in doubt, and none falls clearly short."""
    in_doubt = any(field.provisional for field in fields)
    return in_doubt and all(field.acceptable or field.provisional for field in fields)


def self_judging(manifest: Manifest) -> str | None:
    agents = set(map(_bare, manifest.agent_models)) - {RULES_JUDGE}
    for role, judge in (("judge", manifest.judge), ("second judge", manifest.second_judge)):
        if judge and _bare(judge["name"]) in agents:
            return (
                f"The {role}, {judge['name']}, is the model that the agent used, and may share "
                "its blind spots. Use a clearly stronger one."
            )
    return None


def _bare(model: str) -> str:
    """A model's name without its provider and release date."""
    name = _PROVIDER.sub("", model.strip().lower())
    return re.sub(r"[._:\s]", "-", _RELEASE.sub("", name))


def _rank(field: FieldCalibration) -> float:
    """A kappa that was measured says more than one that is undefined."""
    return 2 if field.kappa is None else field.kappa


def _why_stale(
    manifest: Manifest, then: dict[str, Any], made: datetime, now: datetime | None
) -> str | None:
    current = identity(manifest)
    causes = []
    if then.get("model") != current["model"]:
        causes.append(f"the model changed since {then.get('model')} was calibrated")
    elif changed := [name for name in current if then.get(name) != current[name]]:
        causes.append(f"the {' and '.join(changed)} changed since it was calibrated")
    if (age := (now or datetime.now(UTC)).astimezone(UTC) - made.astimezone(UTC)) > _FRESH_FOR:
        causes.append(f"the calibration is {age.days} days old, and holds for {_FRESH_FOR.days}")
    return ", and ".join(causes) or None
