import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptms.domain.errors import InputError
from adaptms.domain.reference import Reference
from adaptms.domain.rules.membership import members_of
from adaptms.domain.sample import Measurement, SampleEvent
from adaptms.formats.delivery import Upload
from adaptms.formats.options import ReadOptions
from adaptms.simulation.files import write_matrix, write_sheet
from adaptms.store.references import load_reference
from adaptms_services.hub import Hub
from adaptms_services.ingest.events import MAX_EVENT_BYTES, format_event, parse_event
from tests.integration.hub.steps import DISEASE, add, described, label


def test_the_same_content_again_is_a_no_op(hub, lab):
    samples = lab.draw(3)
    add(hub, samples)
    head = hub.audit.head()
    assert [r.measurement for r in add(hub, samples)] == ["unchanged"] * 3
    assert hub.audit.head() == head


def test_other_values_said_to_revise_are_a_new_revision_and_both_are_kept(hub, lab):
    [first] = lab.draw(1)
    second = replace(first, measurement=lab.revisit(first).measurement)
    receipts = add(hub, [first, second, first], revises=True)
    assert [r.measurement for r in receipts] == ["new", *["revised"] * 2]
    entries = hub.samples.history(first.id).entries
    revisions = [entry.event() for entry in entries if entry.kind == "measurement"]
    kept = hub._store.samples.measurements(revisions)
    assert [kept[r.seq].hash for r in revisions] == [
        s.measurement.hash for s in (first, second, first)
    ]


def test_a_label_may_come_before_or_after_and_be_cleared(hub, lab):
    early, late = lab.draw(2, labelled=False)
    label(hub, early.id, diagnosis="case")
    add(hub, [early, late])
    label(hub, late.id, diagnosis=" Control")
    assert [DISEASE.class_of(m.metadata) for m in members_of(DISEASE, hub._store.samples)] == [1, 0]
    label(hub, early.id, diagnosis=None)
    assert [m.sample_id for m in members_of(DISEASE, hub._store.samples)] == [late.id]


def test_another_subjects_run_under_a_used_id_is_held(hub, lab):
    one, other, behind = lab.draw(3)
    receipts = add(hub, [one, replace(other, id=one.id), behind])
    assert "another subject" in receipts[1].note and receipts[1].measurement == "held"
    assert hub.samples.get(one.id).measurement.hash == one.measurement.hash
    assert behind.id in hub.samples.ids()


def test_the_reference_comes_back_from_disk_as_it_went_in(home, lab):
    samples = lab.draw(12)
    with Hub(home) as hub:
        for sample in reversed(samples):
            add(hub, [sample])
    with Hub(home) as hub:
        loaded = load_reference(hub._store, members_of(DISEASE, hub._store.samples))
    expected = Reference.of(samples)
    assert loaded.proteins == expected.proteins
    np.testing.assert_array_equal(loaded.values, expected.values)


def test_a_minority_quantity_stays_out_of_the_reference(hub, lab):
    samples = [
        replace(s, measurement=replace(s.measurement, quantity=quantity))
        for s, quantity in zip(
            lab.draw(4), ["maxlfq", "maxlfq", "ibaq", "unspecified"], strict=True
        )
    ]
    add(hub, samples)
    assert [m.sample_id for m in members_of(DISEASE, hub._store.samples)] == [
        samples[i].id for i in (0, 1, 3)
    ]


def test_a_bad_file_stores_nothing_and_the_next_goes_on(hub, lab, tmp_path):
    samples = lab.draw(4)
    bad = write_matrix(samples[:2], tmp_path / "bad.pg_matrix.tsv", lab.genes)
    good = write_matrix(samples[2:], tmp_path / "good.pg_matrix.tsv", lab.genes)
    sheet = write_sheet(samples, tmp_path / "sheet.tsv")
    lines = bad.read_text().splitlines()
    lines[-1] = lines[-1].rpartition("\t")[0] + "\tclogged"
    bad.write_text("\n".join(lines) + "\n")
    *files, sheet = (Upload(path, path.name) for path in (bad, good, sheet))
    report = hub.samples.add_files(files, sheet, ReadOptions(), "tester")
    assert report.samples == hub.samples.ids() == [s.id for s in samples[2:]]
    assert "bad.pg_matrix.tsv" in report.errors[0]
    assert hub.overview.contents().refused[0].name == bad.name


def test_text_stays_text(hub, lab):
    name = "x'); DROP TABLE ledger; -- <b>é"
    [sample] = lab.draw(1)
    add(hub, [described(replace(sample, id=name), note=name)])
    assert hub.samples.history(name).entries[0].event().metadata["note"] == name


def test_the_last_stream_entry_survives_a_restart(home):
    with Hub(home) as hub:
        hub.samples.add([SampleEvent("S1", None, {"age": "3"})], "stream", ["17-0"])
    with Hub(home) as hub:
        assert hub._store.samples.stream_place == "17-0"


def test_an_event_is_read_as_documented():
    event = parse_event(
        b'{"sample_id": "S1", "intensities": {"P2": 5, "P1": 1.2e9, "P3": 0, "P4": null,'
        b' "P5": NaN, "P6": Infinity}, "metadata": {" Age": 71.0, "sex": "f", "x": null}}'
    )
    assert (event.measurement.proteins, list(event.measurement.values)) == (
        ["P1", "P2"],
        [1.2e9, 5],
    )
    assert event.metadata == {"age": "71", "sex": "f", "x": None}


def test_a_generic_id_is_qualified_by_its_source():
    event = parse_event(b'{"sample_id": "F1", "source": "march", "intensities": {"P1": 1}}')
    assert event.sample_id == "march:F1"


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b'{"sample_id": "S1", "intens', "Invalid JSON"),
        (b'{"intensities": {"P1": 1}}', "sample_id"),
        (b'{"sample_id": "S1", "intensity": {"P1": 1}}', "intensity"),
        (b'{"sample_id": "S1", "intensities": {"P1": "high"}}', "P1"),
        (b'{"sample_id": "S1", "intensities": {"P1": -2.5}}', "linear scale"),
        (b'{"sample_id": "S1", "metadata": {"age": [1]}}', "age"),
        (b'{"sample_id": "S1", "metadata": {"collected_at": "01/02/2024"}}', "ambiguous"),
        (b'{"sample_id": "S1"}', "neither"),
        (b'{"sample_id": "Sample 1", "intensities": {"P1": 1}}', "generic"),
        (b'{"sample_id": "S1", "file": {"a":' + b"[" * 100_000, "recursion"),
        (b" " * (MAX_EVENT_BYTES + 1), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_event_names_its_cause(raw, cause):
    with pytest.raises(InputError, match=cause):
        parse_event(raw)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("31/01/2024", "2024-01-31"),
        ("1/31/2024", "2024-01-31"),
        ("2024-01-31T08:30:00.250Z", "2024-01-31T08:30:00.250000+00:00"),
        ("2024-01-31T08:30:00+01:00", "2024-01-31T08:30:00+01:00"),
    ],
)
def test_an_events_date_is_spelt_as_a_sheets(typed, stored):
    raw = json.dumps({"sample_id": "S1", "metadata": {"collected_at": typed}}).encode()
    assert parse_event(raw).metadata == {"collected_at": stored}


@given(st.dictionaries(st.from_regex(r"[A-Z0-9;]{1,9}", fullmatch=True), st.floats(1e-300, 1e300)))
def test_an_event_keeps_every_bit_whatever_the_order(intensities):
    sent = Measurement.of(list(intensities), np.array(list(intensities.values())))
    backwards = {"sample_id": "S1", "intensities": dict(reversed(intensities.items()))}
    assert parse_event(format_event(SampleEvent("S1", sent))).measurement.hash == sent.hash
    assert parse_event(json.dumps(backwards).encode()).measurement.hash == sent.hash
