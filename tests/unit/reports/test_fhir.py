"""`fhir.resources` has no R4 package. R4B, the nearest, leaves these resources as they were."""

import orjson
import pytest
from fhir.resources.R4B.bundle import Bundle
from pydantic import ValidationError

from adaptms import NOTICE
from adaptms.reports.fhir import to_fhir
from tests.unit.reports.test_tables import NO_CALL, result

ABOUT = {"S1": {"subject": "P 1/<b>", "collected_at": "2026-12-30T09:30:00+01:00"}}


def bundle(results, metadata):
    return b"".join(to_fhir(results, metadata))


def resources(results, metadata=ABOUT):
    return [entry.resource for entry in Bundle.model_validate_json(bundle(results, metadata)).entry]


def test_a_call_is_a_report_that_points_at_its_observation():
    report, observation = resources([result()])
    assert report.get_resource_type() == "DiagnosticReport"
    assert report.result[0].reference == f"urn:uuid:{observation.id}"
    assert report.conclusion == f"Called case. {NOTICE}"
    assert report.subject.identifier.value == "P 1/<b>"
    assert observation.specimen.identifier.value == "S1"
    assert observation.valueCodeableConcept.text == "case"
    assert {c.code.text: float(c.valueQuantity.value) for c in observation.component} == {
        "Probability of control": 0.125,
        "Probability of case": 0.875,
    }


def test_the_bundle_is_a_transaction_that_puts_each_resource_under_its_id():
    sent = Bundle.model_validate_json(bundle([result(), NO_CALL], ABOUT))
    assert sent.type == "transaction" and len(sent.entry) == 4
    for entry in sent.entry:
        place = f"{entry.resource.get_resource_type()}/{entry.resource.id}"
        assert (entry.request.method, entry.request.url) == ("PUT", place)


def test_an_uncertain_result_is_not_filed_as_its_likeliest_class():
    report, observation = resources([result(status="uncertain", reason="both are plausible")])
    assert observation.valueCodeableConcept.text == "uncertain"
    assert observation.interpretation[0].coding[0].code == "IND"
    assert report.conclusion.startswith("Uncertain: both are plausible.")


def test_a_no_call_has_a_reason_and_no_value():
    _, observation = resources([NO_CALL])
    assert observation.valueCodeableConcept is observation.component is observation.subject is None
    assert "too few proteins" in observation.dataAbsentReason.text


def test_a_later_result_amends_the_same_report():
    first, later = (resources([r])[0] for r in (result(), result(result_id="b", supersedes="a")))
    assert (first.id, first.status, later.status) == (later.id, "final", "amended")
    assert len({r.id for r in resources([result(), result(task="stage"), result("S3")])}) == 6


@pytest.mark.parametrize(
    ("collected", "effective"),
    [("2026-12-30", "2026-12-30"), ("2026-12-30T09:30", "2026-12-30"), ("week 2", None)],
)
def test_a_time_without_a_zone_becomes_a_date(collected, effective):
    raw = bundle([result()], {"S1": {"collected_at": collected}})
    Bundle.model_validate_json(raw)
    assert orjson.loads(raw)["entry"][0]["resource"].get("effectiveDateTime") == effective


def test_no_results_give_a_valid_empty_bundle():
    assert Bundle.model_validate_json(bundle([], {})).entry is None


def test_a_bundle_of_many_pieces_is_whole():
    entries = orjson.loads(bundle((result(f"S{i}") for i in range(600)), {}))["entry"]
    assert len({entry["fullUrl"] for entry in entries}) == 1200


def test_the_models_do_refuse_a_bad_resource():
    with pytest.raises(ValidationError):
        resources([result(issued_at="2027-01-01")])
