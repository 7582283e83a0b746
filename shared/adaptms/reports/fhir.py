"""Results as FHIR R4: a `DiagnosticReport` and an `Observation` for each, in one `Bundle`."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice

import orjson

from adaptms import NOTICE
from adaptms.domain.outcome import Estimate
from adaptms.domain.result import Result
from adaptms.domain.standing import caution
from adaptms.domain.types import Json, Metadata

_HL7 = "http://terminology.hl7.org/CodeSystem"
# A task is a lab's own question and has no LOINC code. These name adaptms's own identifiers.
_OWN = "urn:adaptms"
_PIECE = 500  # resources; a whole store's would take hundreds of megabytes


def to_fhir(results: Iterable[Result], metadata: Mapping[str, Metadata]) -> Iterator[bytes]:
    """A transaction, in pieces. It takes one result per sample and task, and metadata by sample."""
    entries = (
        orjson.dumps(_entry(resource))
        for result in results
        for resource in _resources(result, metadata.get(result.sample_id, {}))
    )
    yield b'{"resourceType":"Bundle","type":"transaction"'
    before, end = b',"entry":[', b"}"  # FHIR allows no empty list
    while piece := b",".join(islice(entries, _PIECE)):
        yield before + piece
        before, end = b",", b"]}"
    yield end


def _entry(resource: Json) -> Json:
    """With PUT, sending a bundle twice, or a later one, leaves no second copy."""
    request = {"method": "PUT", "url": f"{resource['resourceType']}/{resource['id']}"}
    return {"fullUrl": f"urn:uuid:{resource['id']}", "resource": resource, "request": request}


def _resources(result: Result, metadata: Metadata) -> Iterator[Json]:
    provenance, status = result.provenance, result.status
    own = f"{_OWN}:{provenance.store}"
    specimen = {"type": "Specimen", "identifier": _identifier(own, "sample", result.sample_id)}
    shared: Json = {
        "meta": {"security": [_coding("v3-ActReason", "HRESCH", "healthcare research")]},
        "identifier": [_identifier(own, "result", result.result_id)],
        "status": _status(result),
        "code": {"coding": [{"system": f"{own}:task", "code": result.task}]},
        "issued": result.released_at or result.issued_at,
    }
    shared["code"]["text"] = f"{result.task} (research use only)"
    # As it is now, not as it was when scored: a corrected subject must not go out again.
    if subject := metadata.get("subject"):
        shared["subject"] = {"type": "Patient", "identifier": _identifier(own, "subject", subject)}
    if collected := _date_time(metadata.get("collected_at", "")):
        shared["effectiveDateTime"] = collected

    conclusion = f"{_signing(result)}{_conclusion(result)} {NOTICE}"
    observation: Json = shared | {
        "resourceType": "Observation",
        "id": _id("Observation", result),
        "category": [{"coding": [_coding("observation-category", "laboratory", "Laboratory")]}],
        "specimen": specimen,
        "method": {"text": f"adaptms model {provenance.model_version} ({result.model_id})"},
        "note": [{"text": conclusion}],
    }
    if estimate := result.estimate:
        observation |= _estimated(estimate, called=status == "called")
    elif result.probabilities is None:
        unknown = _coding("data-absent-reason", "unknown", "Unknown")
        observation["dataAbsentReason"] = {"coding": [unknown], "text": _conclusion(result)}
    else:
        # The likeliest class of an uncertain result is no finding, and must not be filed as one.
        observation["valueCodeableConcept"] = {
            "text": result.call if status == "called" else "uncertain"
        }
        observation["component"] = [
            {
                "code": {"text": f"Probability of {name}"},
                "valueQuantity": {"value": p, "system": "http://unitsofmeasure.org", "code": "1"},
            }
            for name, p in result.probabilities.items()
        ]
    if standing := result.standing:
        coded = {"system": f"{_OWN}:standing", "code": standing.state.value}
        observation.setdefault("component", []).append(
            {
                "code": {"text": "Standing of the site"},
                "valueCodeableConcept": {"coding": [coded], "text": standing.words},
            }
        )
    if status == "uncertain":
        indeterminate = _coding("v3-ObservationInterpretation", "IND", "Indeterminate")
        observation["interpretation"] = [{"coding": [indeterminate]}]
    yield shared | {
        "resourceType": "DiagnosticReport",
        "id": _id("DiagnosticReport", result),
        "category": [{"coding": [_coding("v2-0074", "LAB", "Laboratory")]}],
        "specimen": [specimen],
        "result": [{"reference": f"urn:uuid:{observation['id']}"}],
        "conclusion": conclusion,
    }
    yield observation


def _estimated(estimate: Estimate, *, called: bool) -> Json:
    """An uncertain estimate is no finding, and is filed only as a component."""
    unit = {"unit": estimate.unit} if estimate.unit else {}
    value, low, high = ({"value": n} | unit for n in (estimate.value, estimate.low, estimate.high))
    interval = {
        "code": {"text": f"{estimate.level:.0%} prediction interval"},
        "valueRange": {"low": low, "high": high},
    }
    if called:
        return {"valueQuantity": value, "component": [interval]}
    doubted = {"code": {"text": "Uncertain estimate"}, "valueQuantity": value}
    return {"valueCodeableConcept": {"text": "uncertain"}, "component": [doubted, interval]}


def _status(result: Result) -> str:
    """FHIR has no status for a hold, so that is a result which nobody vouches for yet."""
    if result.state == "final":
        return "amended" if result.supersedes else "final"
    return {"released": "final", "amended": "amended"}.get(result.state, "preliminary")


def _signing(result: Result) -> str:
    if result.state == "on_hold":
        return f"On hold: {result.state_reason}. "
    if result.state == "amended":
        return f"Amended by {result.released_by}: {(result.state_reason or '').rstrip('.')}. "
    return f"Released by {result.released_by}. " if result.released_by else ""


def _conclusion(result: Result) -> str:
    if result.status == "called":
        said = (
            f"Estimated {result.estimate.words}." if result.estimate else f"Called {result.call}."
        )
    else:
        word = "Uncertain" if result.status == "uncertain" else "No call"
        said = f"{word}: {(result.reason or 'no reason was recorded').rstrip('.')}."
    if (doubt := caution(result.standing)) and doubt not in said:
        said += f" Caution: {doubt}."
    if flagged := result.quality.contaminated:
        said += f" Contamination markers out of range: {', '.join(flagged)}."
    return said


def _id(kind: str, result: Result) -> str:
    """The same for every result of a sample and task, so that a new one replaces the last."""
    name = orjson.dumps([kind, result.provenance.store, result.task, result.sample_id])
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name.decode()))


def _date_time(text: str) -> str | None:
    """FHIR takes a time of day only with its zone."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.isoformat() if moment.tzinfo else moment.date().isoformat()


def _coding(system: str, code: str, display: str) -> Json:
    return {"system": f"{_HL7}/{system}", "code": code, "display": display}


def _identifier(own: str, kind: str, value: str) -> Json:
    return {"system": f"{own}:{kind}", "value": value}
