import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptms.domain.reference import Reference
from adaptms.domain.sample import Measurement, Sample
from adaptms.formats.delivery import load_samples
from adaptms.monitoring.contamination import PANELS, flag, marker_levels, usual_levels
from adaptms.simulation.lab import Lab

# Fluid -> each marker's share of a clean run's signal; 0 is below detection.
FLUIDS = {
    "plasma": {"haemolysis": 3e-4, "platelets": 1e-5, "coagulation": 0.015},
    "serum": {"haemolysis": 3e-4, "platelets": 1e-5, "coagulation": 1e-4},
    "csf": {"haemolysis": 1e-4, "platelets": 0, "coagulation": 1e-3},
}
BACKGROUND = [sample.measurement for sample in Lab(3, 200).draw(80)]


def runs(fluid, spell=lambda gene, accession: accession, **times):
    """Simulated runs with the markers added, each panel `times` as high as is usual."""
    rng, made = np.random.default_rng(len(times)), []
    for run in BACKGROUND:
        values = dict(zip(run.proteins, run.values, strict=True))
        for panel, markers in PANELS.items():
            share = (FLUIDS[fluid][panel] or 1e-5 * (panel in times)) * times.get(panel, 1)
            level = run.values.sum() * share * 10 ** rng.normal(0, 0.12)
            values |= {spell(*m): level * 10 ** rng.normal(0, 0.1) for m in markers.items()}
        made.append(Measurement.of(list(values), np.array(list(values.values()))))
    return made


def usual(measurements):
    return usual_levels(Reference.of([Sample(str(i), "", m) for i, m in enumerate(measurements)]))


def flags(measurements, limits):
    return [list(flag(marker_levels(run), limits)) for run in measurements]


@pytest.mark.parametrize(
    ("fluid", "spike", "expected"),
    [
        ("plasma", {"haemolysis": 1}, []),
        ("plasma", {"haemolysis": 20}, ["haemolysis"]),
        ("plasma", {"haemolysis": 0.01}, []),
        ("plasma", {"platelets": 20}, ["platelets"]),
        ("plasma", {"coagulation": 0.05}, ["coagulation"]),
        ("plasma", {"coagulation": 0}, ["coagulation"]),
        ("serum", {"coagulation": 50}, ["coagulation"]),
        ("serum", {"coagulation": 0}, []),
        ("csf", {"coagulation": 0.1}, []),
        ("csf", {"platelets": 0.3}, []),
        ("csf", {"haemolysis": 300, "platelets": 1000}, ["haemolysis", "platelets"]),
    ],
)
def test_spiked_runs_are_flagged_and_clean_ones_are_not(fluid, spike, expected):
    limits = usual(runs(fluid)[:40])
    json.dumps([own.model_dump() for own in limits.values()], allow_nan=False)
    assert flags(runs(fluid, **spike)[40:], limits).count(expected) >= 39


def test_ratios_to_a_pooled_channel():
    clean = runs("plasma")
    pooled = Reference.of([Sample(str(i), "", run) for i, run in enumerate(clean)])
    pool = dict(zip(pooled.proteins, 10 ** np.nanmedian(pooled.values, 0), strict=True))

    def ratios(made):
        return [Measurement(m.proteins, m.values / [pool[p] for p in m.proteins]) for m in made]

    limits = usual(ratios(clean[:40]))
    assert flags(ratios(clean[40:]), limits).count([]) >= 39
    assert flags(ratios(runs("plasma", platelets=10)), limits).count(["platelets"]) >= 78
    assert flags(ratios(runs("plasma", coagulation=0.1)), limits).count(["coagulation"]) >= 78


@pytest.mark.parametrize("form", ["{0}", "{0};OTHER", "{1};Q00001", "{1}-2"])
def test_markers_are_found_by_gene_group_and_isoform(form):
    spelt = marker_levels(runs("plasma", form.format)[0])
    assert spelt == pytest.approx(marker_levels(runs("plasma")[0]))


def test_a_longer_gene_name_is_another_gene():
    run = Measurement.of(["CA10", "CA14", "FGFR1", "HBBX"], np.ones(4))
    assert marker_levels(run) == {}
    assert flag({}, usual(runs("plasma"))) == ()


@given(st.floats(1e-9, 1e9))
def test_levels_do_not_depend_on_the_scale(gain):
    run = Measurement.of(["P68871", "P02671", "X"], np.array([1.0, 10, 989]) * gain)
    assert marker_levels(run) == pytest.approx({"haemolysis": -3, "coagulation": -2})


def test_few_runs_of_other_sites_are_flagged_against_sweden(data):
    sweden, others = (
        load_samples([data / "ad_csf" / name])[0]
        for name in ("sweden.pg_matrix.tsv", "runs/magkiel_vs_sweden")
    )
    found = flags([s.measurement for s in others], usual_levels(Reference.of(sweden)))
    assert ["haemolysis"] in found
    assert found.count([]) > 0.85 * len(found)
