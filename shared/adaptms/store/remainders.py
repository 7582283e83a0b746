"""A re-scored result, split into what is stored and what its model and measurement give again.

Stored are the entry's own fields and a remainder: whatever `_DERIVED` does not name, so that a
field added later is kept. The remainder's seal is a hash of all that is derived. Stored results
depend on `_DERIVED` and on the rounding, so a test pins them.
"""

import hashlib
import math
from typing import Any, TypeVar

from pydantic import TypeAdapter

from adaptms.domain.events import Remainder, ResultIssued
from adaptms.domain.outcome import Balance, Contribution, Outcome, Quality
from adaptms.domain.result import Missing, Result, ResultBrief

_SCORED = ("proteins_used", "proteins_missing", "regrouped", "recipe", "prevalence")
_LOOKED_UP = ("source", "measurement", "model_version", "store")
_MEASURES = ("anchors", "spread", "correlation", "contamination")
IN_BRIEF = ("depth", "missing", "shift", "distance", "contaminated")  # for lists and for drift

_DERIVED: dict[str, Any] = {
    "subject": True,
    "contributions": True,
    "quality": dict.fromkeys(_MEASURES, True),
    "provenance": dict.fromkeys(_SCORED + _LOOKED_UP, True)
    | {"cohort": {"balance"}, "scored_as": {"id", "subject"}},
}
_ELSEWHERE: dict[str, Any] = {
    **_DERIVED,
    **dict.fromkeys([*ResultBrief.model_fields, "sample_id", "task", "seq", "issued_at"], True),
    "quality": dict.fromkeys(_MEASURES + IN_BRIEF, True),
    "provenance": _DERIVED["provenance"]
    | dict.fromkeys(("metadata_seq", "model_id", "calibration_id"), True),
}

_NOTES: dict[Missing, str] = {
    "erased": "its proteins and contributions are gone: its model was erased with a sample",
    "differs": "its proteins and contributions are withheld: they do not come out as they were "
    "issued, and `adaptms verify` says why",
}
_DECIMALS = 6
_STEPS: int = 10**_DECIMALS
_AS_CONTRIBUTIONS = TypeAdapter(tuple[Contribution, ...])

V = TypeVar("V", Quality, Balance)


def rounded(outcome: Outcome, last_bytes: bytes = b"") -> Outcome:
    """With details to six decimals, which every machine gives alike.

    A refit's last digits depend on what else is in its batch, and could round the other way. So
    each contribution's last byte is stored, and it is rounded to the nearest value with that byte.
    """
    found = sorted(outcome.contributions, key=lambda own: own.protein)
    per_unit = _steps(outcome)
    steps = [round(own.contribution * per_unit) for own in found]
    if len(last_bytes) == len(steps):
        steps = [
            n + (last - n + 128) % 256 - 128 for n, last in zip(steps, last_bytes, strict=True)
        ]
    contributions = [
        vars(own) | {"value": _round(own.value), "contribution": n / per_unit}
        for n, own in sorted(zip(steps, found, strict=True), key=lambda pair: -abs(pair[0]))
    ]
    scoring = outcome.provenance
    if (cohort := scoring.cohort) and cohort.balance:
        balance = {column: _with_round_numbers(own) for column, own in cohort.balance.items()}
        cohort = cohort.model_copy(update={"balance": balance})
        scoring = scoring.model_copy(update={"cohort": cohort})
    return outcome.model_copy(
        update={
            "contributions": _AS_CONTRIBUTIONS.validate_python(contributions),
            "quality": _with_round_numbers(outcome.quality),
            "provenance": scoring,
        }
    )


def remainder_of(result: Result) -> Remainder:
    """What is stored of a result with a `rounded` outcome, beside its entry's own fields."""
    return Remainder(
        fields=result.model_dump(mode="json", exclude=_ELSEWHERE, exclude_defaults=True),
        last_bytes=_last_bytes(result).hex(),
        seal=_seal(result),
    )


def outline(issued: ResultIssued, subject: str | None, looked_up: dict[str, Any]) -> Result:
    """All of a result but what scoring gives. `looked_up` is provenance from the ledger."""
    assert issued.remainder
    fields = issued.remainder.fields
    provenance = looked_up | fields["provenance"]
    provenance["scored_as"] = looked_up["scored_as"] | provenance["scored_as"]
    provenance.update(
        metadata_seq=issued.metadata_seq,
        model_id=issued.model_id,
        calibration_id=issued.calibration_id,
    )
    return Result.model_validate(
        {name: getattr(issued, name) for name in ResultBrief.model_fields}
        | fields
        | {
            "sample_id": issued.sample_id,
            "subject": subject,
            "task": issued.task_name,
            "seq": issued.seq,
            "issued_at": provenance["time"],
            "quality": vars(issued.quality) | fields.get("quality", {}),
            "provenance": provenance,
        }
    )


def completed(outlined: Result, remainder: Remainder, again: Outcome) -> Result | None:
    """With the details of its replay; None unless those are the very ones that were issued."""
    again = rounded(again, bytes.fromhex(remainder.last_bytes))
    scoring = {name: getattr(again.provenance, name) for name in _SCORED}
    if (cohort := outlined.provenance.cohort) and (found := again.provenance.cohort):
        scoring["cohort"] = cohort.model_copy(update={"balance": found.balance})
    measures = {name: getattr(again.quality, name) for name in _MEASURES}
    result = outlined.model_copy(
        update={
            "contributions": again.contributions,
            "quality": outlined.quality.model_copy(update=measures),
            "provenance": outlined.provenance.model_copy(update=scoring),
        }
    )
    return result if _seal(result) == remainder.seal else None


def without_details(outlined: Result, why: Missing) -> Result:
    """Saying that it is not the whole."""
    notes = (*outlined.provenance.notes, _NOTES[why])
    provenance = outlined.provenance.model_copy(update={"notes": notes})
    return outlined.model_copy(update={"details_missing": why, "provenance": provenance})


def is_issued_as(result: Result, issued: ResultIssued) -> bool:
    """Whether a whole result from anywhere is the one that an entry without a payload records."""
    looked_up = {name: getattr(result.provenance, name) for name in _LOOKED_UP}
    looked_up["scored_as"] = vars(result.provenance.scored_as)
    own = outline(issued, result.subject, looked_up)
    if result.details_missing:
        own = without_details(own, result.details_missing)
    elif issued.remainder and (whole := completed(own, issued.remainder, result)):
        own = whole
    else:
        return False
    return own.model_dump_json() == result.model_dump_json()


def _seal(result: Result) -> str:
    derived = result.model_dump_json(include=_DERIVED, exclude_defaults=True)
    return hashlib.sha256(derived.encode()).hexdigest()[:24]


def _last_bytes(outcome: Outcome) -> bytes:
    found, per_unit = sorted(outcome.contributions, key=lambda own: own.protein), _steps(outcome)
    return bytes(round(own.contribution * per_unit) % 256 for own in found)


def _steps(outcome: Outcome) -> float:
    """An estimate's contributions have its unit, so their decimals count from its interval's."""
    if (estimate := outcome.estimate) is None or estimate.high <= estimate.low:
        return _STEPS
    # The nudge keeps the width of a scale from 0 to 10 off the edge between two powers.
    return _STEPS / 10.0 ** math.floor(math.log10(estimate.high - estimate.low) + 1e-3)


def _with_round_numbers(value: V) -> V:
    return value.model_copy(update=_round(vars(value)))


def _round(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, _DECIMALS) + 0.0  # no negative zero
    return {key: _round(own) for key, own in value.items()} if isinstance(value, dict) else value
