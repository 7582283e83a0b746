"""The simulated people: who they are, what they have, and what becomes of them."""

from dataclasses import dataclass

import numpy as np

from adaptms.domain.task import Task

# The columns that say what a subject has. In a stream of arrivals they come late.
LABELS = ("diagnosis", "stage", "subtype", "outcome", "followup_months", "severity")

_TASKS = (
    {"name": "disease", "label": "diagnosis", "classes": ("control", "case")},
    {"name": "stage", "label": "stage", "classes": ("none", "early", "late")},
    {
        "name": "subtype",
        "label": "subtype",
        "classes": ("inflammatory", "metabolic"),
        "after": {"task": "disease", "call": "case"},
    },
    {
        "name": "progression",
        "label": "outcome",
        "classes": ("stable", "progressed"),
        "horizon": {"column": "followup_months", "time": 24},
    },
)

_MEAN_AGE, _AGE_SD = 62.0, 10.0
_AGE_GAP = 6.0  # years by which cases are older, at a confounding of 1


@dataclass(frozen=True)
class Subject:
    """One person, the same at every visit."""

    number: int
    site: str
    covariates: dict[str, str]
    labels: dict[str, str]
    traits: dict[str, float]  # how strongly each protein signature shows in them


def enrol(
    number: int, site: str, kind: int | None, confounding: float, rng: np.random.Generator
) -> Subject:
    """A control if `kind` is None; else a case, whose stage and subtype cycle with `kind`."""
    case = kind is not None
    age = round(
        np.clip(rng.normal(_MEAN_AGE + _AGE_GAP * confounding * (case - 0.5), _AGE_SD), 18, 99)
    )
    male = rng.random() < 0.5
    risk = rng.normal()
    # The event comes sooner at a higher risk; follow-up may end before it does.
    event, last_seen = 24 * np.exp(rng.normal(-risk, 0.4)), rng.uniform(18, 72)
    labels = {
        "diagnosis": "case" if case else "control",
        "stage": "none",
        "outcome": "progressed" if event <= last_seen else "stable",
        "followup_months": f"{min(event, last_seen):.1f}",
    }
    traits = {
        "age": (age - _MEAN_AGE) / _AGE_SD,
        "sex": male - 0.5,
        "risk": risk,
        # Some cases are mild and some controls borderline, so no cohort gives perfect calls.
        "disease": rng.normal(case, 0.25),
    }
    if kind is not None:
        late, metabolic = kind % 2, kind // 2 % 2
        labels["stage"] = ("early", "late")[late]
        labels["subtype"] = ("inflammatory", "metabolic")[metabolic]
        traits |= {"stage": late, "subtype": metabolic - 0.5}
    # A clinical score from 0 to 20. Its rater's error draws nothing from the lab's stream.
    rated = 4 + 7 * traits["disease"] + 4 * traits.get("stage", 0) + 1.5 * risk
    rated += np.random.default_rng([number, age]).normal()
    labels["severity"] = str(round(np.clip(rated, 0, 20)))
    return Subject(number, site, {"age": str(age), "sex": "fm"[male]}, labels, traits)


def tasks() -> list[Task]:
    """Binary, multiclass, one that runs on another's call, and prognostic."""
    return [Task.model_validate(fields) for fields in _TASKS]
