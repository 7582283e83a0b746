import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from adaptms.domain.errors import InputError
from adaptms.domain.sample import Measurement
from adaptms.formats.delivery import Upload, load_samples
from adaptms.formats.options import ReadOptions
from adaptms.simulation.files import write_matrix
from adaptms_services.hub import Hub
from tests.integration.console.visitor import Visitor
from tests.integration.hub.steps import add, label, results


def fates(receipts):
    return [receipt.measurement for receipt in receipts]


def deliver(hub, *paths, **options):
    uploads = [Upload(path, str(path)) for path in paths]
    return hub.samples.add_files(uploads, None, ReadOptions(**options), "tester")


def searched_again(sample, offsets=0.0, quantity="unspecified"):
    run = sample.measurement
    logs = np.random.default_rng(0).normal(0, 0.01, len(run.values))
    logs += offsets * np.sin([sum(p.encode()) * 7.7 for p in run.proteins])
    return replace(
        sample, measurement=Measurement.of(run.proteins, run.values * 10**logs, quantity)
    )


@pytest.fixture
def stranger(hub, lab, reference):
    """Someone else's run is held under the first sample's id."""
    [other] = lab.draw(1)
    other = replace(other, id=reference[0].id, metadata={"age": "19"})
    assert fates(add(hub, [other])) == ["held"]
    return other


def test_a_held_run_changes_nothing_and_survives_a_restart(home, hub, reference, stranger):
    own = reference[0]
    [result] = results(hub, own.id, superseded=True)
    assert result["provenance"]["measurement"]["sha256"] == own.measurement.hash
    assert hub.samples.get(own.id).metadata == own.metadata
    assert hub.models.refresh("disease", "tester").outcome == "unchanged"
    hub.close()
    with Hub(home) as again:
        head = again.audit.head()
        assert fates(add(again, [stranger, own])) == ["held", "unchanged"]
        assert again.audit.head() == head and again.overview.contents().conflicts == 1


def test_another_sample_inherits_no_label_and_is_found_when_sent_again(hub, stranger):
    [conflict] = hub.identity.conflicts().items
    with pytest.raises(InputError, match="in use"):
        hub.identity.settle(conflict.id, "another", stranger.id, "why", "ada")
    done = hub.identity.settle(conflict.id, "another", "plate2_A01", "why", "ada")
    assert done.settled.actor == "ada" and hub.samples.get("plate2_A01").metadata == {"age": "19"}
    assert len(results(hub, "plate2_A01")) == 1
    receipts = add(hub, [stranger, searched_again(stranger)])
    assert [(r.sample_id, r.measurement) for r in receipts] == [
        ("plate2_A01", "unchanged"),
        ("plate2_A01", "revised"),
    ]
    hub.wait()
    assert hub.audit.verify().ok
    hub.audit.withdraw(["plate2_A01"], [], "asked", "ada", erase=True)
    assert [entry.event() for entry in hub.audit.search(kinds=["run_held"]).items] == [None]
    assert hub.samples.get(stranger.id) and hub.audit.verify().ok


def test_after_a_replacement_the_old_values_do_not_come_back(hub, reference, stranger):
    admin = Visitor.of(hub)
    assert "age: 19" in admin.open("/samples/conflicts").text
    number = hub.identity.conflicts().items[0].id
    admin.colleague("viewer").send("/samples/conflicts", 403, conflict=number, settlement="replace")
    assert (
        "No run is held" in admin.press("/samples/conflicts", "Settle", settlement="replace").text
    )
    assert (
        results(hub, stranger.id)[0]["provenance"]["measurement"]["sha256"]
        == stranger.measurement.hash
    )
    head = hub.audit.head()
    assert fates(add(hub, [reference[0], stranger])) == ["superseded", "unchanged"]
    assert hub.audit.head() == head


def test_a_row_for_the_held_run_goes_to_it_and_its_subject_can_be_erased(hub, reference, stranger):
    label(hub, stranger.id, subject="PAT-88", diagnosis="other")
    assert hub.samples.get(stranger.id).metadata == reference[0].metadata
    assert hub.identity.conflicts().items[0].held.metadata["subject"] == "PAT-88"
    hub.audit.withdraw([], ["PAT-88"], "asked", "ada", erase=True)
    assert not (hub.identity.conflicts().items or hub.audit.search("PAT-88").items)


def test_a_failed_run_never_displaces_a_good_one(hub, lab, reference):
    assert fates(add(hub, [lab.fail(reference[0])], revises=True)) == ["set_aside"]
    assert hub.samples.get(reference[0].id).measurement.revision == 1
    assert not hub.identity.conflicts().items


def test_the_honest_cases_need_nobody(hub, lab, reference):
    [new] = lab.draw(1)
    run = new.measurement
    part = replace(new, measurement=Measurement.of(run.proteins[:5], [*run.values[:4], 1.0]))
    again = [lab.reinject(reference[0]), searched_again(reference[1])]
    assert fates(add(hub, [part, new, *again])) == ["new", *["revised"] * 3]
    assert fates(add(hub, [searched_again(reference[2], 0.5, "ibaq")])) == ["revised"]
    pool = lab.pool()
    receipts = add(hub, [pool, lab.fail(pool), lab.reinject(pool)])
    assert fates(receipts) == ["new"] * 3 and len({r.sample_id for r in receipts}) == 3


def test_a_new_search_is_one_step_and_a_plate_of_reused_names_is_held(hub, lab, reference):
    others = [
        replace(s, id=own.id, metadata={}) for s, own in zip(lab.draw(20), reference, strict=False)
    ]
    assert fates(add(hub, [searched_again(s, 0.4) for s in others])) == ["held"] * 20
    again, before = [searched_again(s, 0.4) for s in reference], results(hub)
    for half in (again[:20], again[20:]):
        assert fates(add(hub, half)) == ["revised"] * 20
        assert results(hub) == before
    hub.settle()
    issued = results(hub, superseded=True)[len(before) :]
    assert [r["provenance"]["model_version"] for r in issued] == [2] * 40


def test_the_search_is_in_the_provenance(hub, lab, reference, tmp_path):
    [new] = lab.draw(1)
    deliver(
        hub, write_matrix([new], tmp_path / "a.tsv"), engine_version="2.1", library="human.speclib"
    )
    source = results(hub, new.id)[0]["provenance"]["source"]
    assert (source["engine_version"], source["library"]) == ("2.1", "human.speclib")


def test_a_study_refuses_two_people_under_one_name(lab, tmp_path):
    one, other = lab.draw(2)
    runs = one, searched_again(one), lab.fail(one), replace(other, id=one.id)
    files = [write_matrix([run], tmp_path / str(i) / "m.tsv") for i, run in enumerate(runs)]
    [kept], _ = load_samples(files[:3])
    assert kept.measurement.values == pytest.approx(runs[1].measurement.values, rel=1e-3)
    with pytest.raises(InputError, match="earlier file too"):
        load_samples(files)


@pytest.mark.skipif(
    "ADAPTMS_DATA" not in os.environ, reason="needs the real cohorts in ADAPTMS_DATA"
)
def test_berlins_runs_searched_again_are_revisions_under_their_own_names_only(hub):
    runs = Path(os.environ["ADAPTMS_DATA"], "ad_csf", "runs")
    first, second = (
        load_samples([runs / name])[0] for name in ("berlin_vs_sweden", "berlin_vs_sweden_magkiel")
    )
    add(hub, first)
    assert len(second) == 72
    for shift in (1, 2, 35):
        names = np.roll([s.id for s in second], shift).tolist()
        wrong = [replace(s, id=name) for s, name in zip(second, names, strict=True)]
        assert not {"revised", "new"} & set(fates(add(hub, wrong)))
    assert [fates(add(hub, [sample])) for sample in second] == [["revised"]] * 72
