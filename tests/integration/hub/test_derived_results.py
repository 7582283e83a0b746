"""Re-scored results are stored without their details, which are derived when they are read."""

import shutil
import zipfile
from pathlib import Path

import duckdb
import orjson
import pytest

from adaptms.audit.bundle import verify_bundle
from adaptms.domain.errors import StoreError
from adaptms.domain.events import CallChanged, ResultIssued
from adaptms.store import replaying, shelf
from adaptms_services.hub import Hub
from tests.integration.hub.steps import DISEASE, add, changed, define, refresh, results

SAID = ("result_id", "status", "call", "probabilities", "reason", "reason_code", "standing")


def rescored(hub, lab, task=DISEASE, **policy):
    """Thirty samples under two models. Returns the last to come, whom only the second learnt."""
    add(hub, lab.draw(30))
    define(hub, task, **policy)
    hub.settle()
    add(hub, later := lab.draw(4))
    assert refresh(hub).outcome == "promoted"
    return later[-1]


def payloads(hub, why):
    entries = hub._store.history.read(hub.results.choose(superseded=True))
    return [entry.payload for entry in entries if entry.event().why == why]


def published(hub):
    return list(hub.results.read(hub.results.choose(superseded=True)))


@pytest.mark.parametrize(
    "fields",
    [{}, {"method": "paper"}, {"match": ("age", "sex"), "covariates": ("age",), "cohort_size": 8}],
)
def test_what_was_published_is_read_again_byte_for_byte(home, lab, fields):
    with Hub(home) as hub:
        add(hub, [lab.haemolyse(lab.draw(1, labelled=False)[0]), lab.fail(lab.draw(1)[0])])
        rescored(hub, lab, changed(DISEASE, **fields))
        first = published(hub)
        assert payloads(hub, "promoted") == [None] * 36
    with Hub(home) as hub:
        assert published(hub) == first
        assert [next(hub.results.read([found.seq])) for found in first[-9:]] == first[-9:]
        assert all(r["contributions"] for r in results(hub) if r["status"] != "no_call")
        assert hub.audit.verify().results_reproduced == len(first)


def test_a_slow_classifier_keeps_its_results_whole(hub, lab):
    add(hub, lab.draw(12))
    define(hub, changed(DISEASE, reselect=True, match=("age",), top=5))
    hub.settle()
    add(hub, lab.draw(2))
    refresh(hub)
    assert len(payloads(hub, "promoted")) == 14 and all(payloads(hub, "promoted"))


@pytest.mark.parametrize(("shift", "withheld"), [(4e-5, False), (0.01, True)])
def test_other_software_never_passes_for_what_was_issued(home, lab, monkeypatch, shift, withheld):
    with Hub(home) as hub:
        rescored(hub, lab)
        before = results(hub)
    score = replaying.score_doubting

    def otherwise(*arguments):
        for outcome in score(*arguments):
            moved = [
                own.model_copy(update={"contribution": own.contribution + shift})
                for own in outcome.contributions
            ]
            yield outcome.model_copy(update={"contributions": moved, "reason": "reworded"})

    monkeypatch.setattr(replaying, "score_doubting", otherwise)
    with Hub(home) as hub:
        after, report = results(hub), hub.audit.verify()
    assert report.ok and report.not_replayable_count == withheld * 34
    assert (after == before) != withheld
    for old, new in zip(before, after, strict=True) if withheld else ():
        assert [old[name] for name in SAID] == [new[name] for name in SAID]
        assert (new["details_missing"], new["contributions"]) == ("differs", [])


def test_an_erasure_leaves_others_their_call_and_a_released_result_whole(home, lab, tmp_path):
    with Hub(home) as hub:
        gone = rescored(hub, lab, release="manual")
        released, other, *_ = (r for r in results(hub) if r["sample_id"] != gone.id)
        hub.releases.release([released["result_id"]], "", "tester")
        hub.audit.withdraw([gone.id], [], "asked", "tester", erase=True)
        hub.wait()
    with Hub(home) as hub:
        whole, left = (
            orjson.loads(next(hub.results.read([r["seq"]])).json) for r in (released, other)
        )
        assert whole == released
        assert [left[name] for name in SAID] == [other[name] for name in SAID]
        assert (left["details_missing"], left["provenance"]["proteins_used"]) == ("erased", [])
        assert left["provenance"]["source"] == other["provenance"]["source"]
        report = hub.audit.verify()
        assert report.ok and other["result_id"] in [r.result_id for r in report.not_replayable]
        hub.audit.write_bundle([released["seq"], other["seq"]], tmp_path / "a.zip")
    report = verify_bundle(tmp_path / "a.zip")
    assert (report.ok, report.not_replayable_count) == (True, 2)


def test_an_erasure_keeps_whole_the_results_that_nothing_will_replace(home, lab):
    with Hub(home) as hub:
        gone = rescored(hub, lab)
        define(hub, DISEASE, rescore="none")
        before = [r for r in results(hub) if r["sample_id"] != gone.id]
        hub.audit.withdraw([gone.id], [], "asked", "tester", erase=True)
    with Hub(home) as hub:
        assert results(hub) == before


def test_an_acknowledged_result_outlasts_its_model(home, lab):
    with Hub(home) as hub:
        add(hub, lab.draw(30, labelled=False))
        add(hub, first := lab.draw(10))
        define(hub, DISEASE)
        hub.settle()
        add(hub, lab.draw(40))
        refresh(hub)
        hub.models.rollback("disease", None, "to take calls back", "tester")
        hub.wait()
        change = next(c for c in hub._store.history.events(CallChanged) if c.why == "rolled_back")
        [seen] = hub.results.read([change.seq - 1])
        hub.reviews.acknowledge([change.seq], "", "tester")
        hub.audit.withdraw([first[0].id], [], "asked", "tester", erase=True)
    with Hub(home) as hub:
        assert list(hub.results.read([seen.seq])) == [seen]


@pytest.mark.parametrize("field", ["contribution", "evidence", "subject", "model"])
def test_a_bundle_vouches_for_a_derived_result(hub, lab, tmp_path, field):
    sample = rescored(hub, lab)
    hub.audit.write_bundle(seqs := hub.results.choose([sample.id]), path := tmp_path / "a.zip")
    assert verify_bundle(path).results_reproduced == 1
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    result = orjson.loads(files[name := f"results/{seqs[0]}.json"])
    if field == "model":
        other = next(iter(hub.tasks.record("disease").models))
        files[f"models/{result['model_id']}"] = hub._store.tasks.artifact(other)
    else:
        owners = (result["contributions"][0], result["standing"], result)
        next(own for own in owners if field in own)[field] *= 2
        files[name] = orjson.dumps(result)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    assert not verify_bundle(path).ok


def test_a_model_is_stored_without_its_measurements_and_never_used_with_edited_ones(home, lab):
    with Hub(home) as hub:
        rescored(hub, lab)
        tasks, model = hub._store.tasks, hub.tasks.record("disease").model
        [entry] = hub._store.history.read([tasks.artifact_seq(model.model_id)])
        values = hub._scorer.model(model.model_id).table.values
        assert len(entry.payload) < len(tasks.artifact(model.model_id)) - values.nbytes
        seq, before = hub.samples.get("SIM-000001").measurement.seq, results(hub)
    with duckdb.connect(home / "store.duckdb") as connection:
        doubled = "list_transform(intensities, lambda x: 2 * x)"
        connection.execute(f"UPDATE measured SET intensities = {doubled} WHERE seq = {seq}")
    with Hub(home) as hub:
        with pytest.raises(StoreError, match="verify"):
            hub._store.tasks.artifact(model.model_id)
        assert [problem.seq for problem in hub.audit.verify().problems] == [seq]
        assert results(hub) == before
    shutil.rmtree(home / shelf.FOLDER)  # which had the model as it was
    with Hub(home) as hub:
        said = [(r["call"], r["details_missing"]) for r in results(hub)]
        assert said == [(r["call"], "differs") for r in before]


def test_a_reopened_store_knows_what_the_running_one_did(home, lab):
    def known(hub):
        store = hub._store
        return (
            [
                r.model_dump()
                for r in (*store.results.all_first("disease"), *hub.results.latest("disease"))
            ],
            hub.results.choose(),
            hub.results.counts("disease"),
            hub.reviews.page(),
            hub.releases.waiting("tester"),
            hub.audit.search(limit=500),
        )

    with Hub(home) as hub:
        add(hub, lab.draw(20, labelled=False))
        gone = rescored(hub, lab)
        define(hub, DISEASE, release="manual")
        hub.models.rollback("disease", None, "again", "tester")
        hub.releases.release([results(hub)[0]["result_id"]], "", "tester")
        hub.audit.withdraw([gone.id], [], "asked", "tester", erase=True)
        hub.wait()
        before = known(hub)
        assert len(hub._store.history.events(ResultIssued)) > 150
    with Hub(home) as hub:
        assert known(hub) == before


def test_results_that_this_format_stored_are_still_derived():
    """A first and a re-scored result of simulated data. If this fails, users lose details."""
    report = verify_bundle(Path(__file__).parents[2] / "fixtures/format2/bundle.zip")
    assert (report.ok, report.results_reproduced) == (True, 2)
