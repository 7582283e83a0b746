import pytest

from adaptms.store.ledger import Ledger
from adaptms_services.hub import Hub
from tests.integration.hub.steps import DISEASE, add, cohort_of, define, described, refresh, results


def in_any_cohort(hub, sample):
    return any(sample.id in cohort_of(hub, r) for r in results(hub))


def on_disk(home, needle):
    return any(needle in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_withdrawn_subject_is_in_no_cohort_and_rollback_cannot_bring_it_back(hub, lab, reference):
    gone = reference[0]
    add(hub, lab.draw(6))
    refresh(hub)
    assert in_any_cohort(hub, gone)
    issued = {r["result_id"] for r in results(hub, superseded=True)}
    report = hub.audit.withdraw([], [gone.subject], "consent", "ana")
    assert {r.result_id for r in report.results} == issued
    assert not in_any_cohort(hub, gone)
    assert hub.models.rollback("disease", None, "doubt", "ana").rebuilt_from == 1
    assert not in_any_cohort(hub, gone)
    add(hub, [later := lab.revisit(gone)])
    assert hub.samples.get(later.id).withdrawn
    assert hub.audit.verify().not_replayable_count == 0


def test_a_job_that_was_out_is_pinned_again(hub, lab):
    add(hub, samples := lab.draw(20))
    define(hub, DISEASE)
    hub.build_first_models()
    answer = hub._scorer.run(hub.dispatcher.take(0))
    report = hub.audit.withdraw([samples[0].id], [], "consent", "ana")
    hub.dispatcher.finish([answer])
    assert {r["model_id"] for r in results(hub, superseded=True)} == {report.models["disease"]}


def test_a_task_left_with_too_few_subjects_stops(hub, lab):
    add(hub, samples := lab.draw(10))
    define(hub, DISEASE)
    hub.settle()
    assert hub.audit.withdraw([samples[0].id], [], "", "ana").models == {"disease": None}
    add(hub, [waiting := lab.draw(1, labelled=False)[0]])
    assert results(hub, waiting.id) == []
    add(hub, lab.draw(4))
    hub.settle()
    assert len(results(hub, waiting.id)) == 1


@pytest.mark.parametrize("interrupted", [False, True])
def test_erasing_leaves_no_value_on_disk_and_the_chain_verifies(
    home, lab, interrupted, monkeypatch
):
    gone, *others = lab.draw(24)
    values = gone.measurement.values[:4].tobytes()
    with Hub(home) as hub:
        add(hub, [described(gone, note="a rare remark"), *others])
        define(hub, DISEASE)
        hub.settle()
        seq = hub._store.tasks.artifact_seq(hub.tasks.record("disease").model.model_id)
        bundle = next(hub._store.history.read([seq])).payload
    middle = bundle[len(bundle) // 2 :][:64]
    assert on_disk(home, values) and on_disk(home, middle)
    with Hub(home) as hub, monkeypatch.context() as patch:
        if interrupted:
            patch.setattr(Ledger, "purge", lambda *_: None)
        hub.audit.withdraw([], [gone.subject], "consent", "ana", erase=True)
        hub.wait()
    with Hub(home) as hub:
        assert all("erased" in r.error for r in add(hub, [gone, lab.revisit(gone)]))
        assert all(entry.erased for entry in hub.samples.history(gone.id).entries)
        report = hub.audit.verify()
        assert refresh(hub).outcome == "unchanged"
    assert not any(on_disk(home, needle) for needle in (values, middle, b"a rare remark"))
    assert (report.ok, report.not_replayable_count) == (True, 24)
    assert report.results_reproduced == 23
