from dataclasses import replace

import numpy as np
import pytest

from adaptms.domain.fingerprint import fingerprint
from adaptms.domain.twins import as_runs
from adaptms.store.history import History
from adaptms_services.hub import Hub
from tests.integration.console.visitor import Visitor
from tests.integration.hub.steps import add, cohort_of, described, label, refresh, results, swapped


def members(hub):
    return hub._store.tasks.members(hub.tasks.record("disease").model)


def groups(hub, **options):
    return [[run.sample_id for run in one.runs] for one in hub.identity.specimens(**options).items]


def test_a_twin_is_scored_without_its_sibling_and_shown_beside_it(hub, lab, reference):
    first = reference[0]
    add(hub, [replace(lab.reinject(first, "again"), metadata={})])
    [result] = results(hub, "again")
    assert first.id not in cohort_of(hub, result)
    [specimen] = hub.identity.specimens().items
    assert (specimen.mix_up, specimen.tasks[0].stands, specimen.tasks[0].agree) == (
        [],
        first.id,
        True,
    )
    assert len(results(hub, first.id, superseded=True)) == 1
    admin = Visitor.of(hub)
    assert "(stands)" in admin.open("/samples/twins").text
    assert "(stands)" in admin.open("/sample", id="again").text


def test_a_mix_up_is_flagged_and_not_learnt_from_until_it_is_cleared(hub, lab, reference):
    first = reference[0]
    add(hub, [lab.pool() for _ in range(40)])  # which are near everybody
    add(
        hub,
        [described(swapped(lab.reinject(first, "tube2")), subject="somebody else"), *lab.draw(2)],
    )
    refresh(hub)
    assert hub.identity.specimens(mix_ups=True).items[0].mix_up == ["subject", "diagnosis"]
    assert hub.overview.contents().mix_ups == 1 and not {first.id, "tube2"} & set(members(hub))
    label(hub, "tube2", diagnosis=first.metadata["diagnosis"])
    refresh(hub)
    assert members(hub)[first.id].subject == members(hub)["tube2"].subject
    assert refresh(hub).outcome == "unchanged"
    admin = Visitor.of(hub)
    assert "Possible mix-up" in admin.open("/samples/twins").text
    assert "No specimen" in admin.press("/samples/twins", "It is a different", sample="tube2").text
    assert hub.audit.verify().ok


def test_a_specimen_column_links_what_values_cannot_unless_it_names_a_kind(hub, lab):
    runs = [replace(s, metadata={"specimen": "plasma"}) for s in lab.draw(16)]
    runs[:2] = (described(s, specimen="T1") for s in runs[:2])
    runs[2:4] = (described(s, specimen="1", subject=s.id) for s in runs[2:4])
    add(hub, runs)
    assert groups(hub) == [[runs[0].id, runs[1].id]]


def test_live_accuracy_counts_a_specimen_once(hub, lab, reference):
    new = [replace(s, metadata={"diagnosis": s.metadata["diagnosis"]}) for s in lab.draw(6)]
    add(hub, [*new, *(lab.reinject(s, f"{s.id}_b") for s in [*new, reference[0]])])
    hub.wait()
    assert hub.tasks.monitor("disease").live.overall.results == 6


def test_twins_are_found_after_a_restart_without_reading_measurements(
    home, hub, lab, reference, monkeypatch
):
    hub.close()
    with Hub(home) as again:
        add(again, [lab.reinject(reference[3], "again"), lab.pool(), lab.pool()])
        with monkeypatch.context() as patch:
            patch.delattr(History, "measurements")
            assert again.identity.separate("again", "why", "ada").twins == (reference[3].id,)
    with Hub(home) as again:
        assert groups(again) == []


def test_twins_that_came_before_there_was_a_cohort_are_found_once_there_is(hub, lab):
    [first] = lab.draw(1)
    for sample in [first, lab.reinject(first, "again"), *lab.draw(24)]:
        add(hub, [sample])
        found = groups(hub)
    assert found == [[first.id, "again"]]


@pytest.mark.parametrize(
    ("people", "proteins", "imputed"), [(3000, 150, 0), (100, 20, 0), (100, 300, 0.6)]
)
def test_large_cohorts_small_panels_and_imputed_values(people, proteins, imputed):
    rng, names = np.random.default_rng(0), [f"P{i}" for i in range(proteins)]
    logs = rng.normal(6, 1, proteins) + rng.normal(0, 0.25, (people, proteins))
    logs = np.vstack([logs, logs[:30] + rng.normal(0, 0.04, (30, proteins))])
    logs = np.maximum(logs, np.quantile(logs, imputed))
    runs = as_runs([fingerprint(names, row) for row in logs], [{}] * len(logs))
    found = {(int(run.sample_id), int(twin)) for run in runs[people:] for twin in run.twins}
    assert found == {(people + i, i) for i in range(30)}
    assert not any(run.twins for run in runs[30:people])
