"""What matching does to a confounder. Run with `-s` for the figures in docs/tasks.md."""

import numpy as np

from adaptms.domain.reference import Reference
from adaptms.domain.task import Task
from adaptms.formats.delivery import load_samples
from adaptms.method.scoring import cohort_rows, score
from adaptms.method.training import fit_model
from tests.unit.method.cohorts import PROTEINS, auc, draw, fit, is_case, risks, with_metadata

AGEING = np.zeros(len(PROTEINS))
AGEING[40:60] = 0.008  # log10 a year


def aged(n, seed, control_age, case_age):
    ages = np.random.default_rng(seed).normal(np.resize([control_age, case_age], n), 12).round()
    return [
        with_metadata(run, age=str(age))
        for i, age in enumerate(ages)
        for run in draw(1, 1000 * seed + i, effect=0.1, labels=[i % 2], offset=AGEING * (age - 60))
    ]


def test_matching_takes_age_out_of_a_simulated_score():
    reference, clinic = aged(400, 1, 50, 70), aged(300, 2, 60, 60)
    controls = ~is_case(clinic)
    ages = np.array([float(sample.metadata["age"]) for sample in clinic])
    figures = []
    for settings in ({}, {"match": ["age"]}):
        outcomes = score(clinic, fit(reference, **settings))
        link = np.corrcoef(ages[controls], risks(outcomes)[controls])[0, 1]
        figures.append((link, auc(clinic, outcomes)))
        print(f"\n{settings}: controls' risk against age r = {link:.2f}, AUC {figures[-1][1]:.3f}")
    (link, unmatched), (matched_link, matched) = figures
    assert link > 0.5 and matched_link < link / 2 and matched > unmatched


def test_matching_keeps_kiel_s_young_controls_from_elderly_subjects(data):
    folder = data / "ad_csf"
    samples, _ = load_samples([folder / "sweden_magkiel.pg_matrix.tsv"], folder / "samples.tsv")
    task = Task(name="ad", label="diagnosis", classes=("control", "AD"))
    samples = [sample for sample in samples if task.class_of(sample.metadata) is not None]
    kiel = np.array([sample.metadata["site"] == "Kiel" for sample in samples])
    elderly = [sample for sample in samples if float(sample.metadata.get("age", 0)) >= 60]
    controls = np.array([sample.metadata["diagnosis"] == "control" for sample in elderly])
    shares = []
    for match in ((), ("age",)):
        model = fit_model(Task(**task.model_dump() | {"match": match}), Reference.of(samples))
        outcomes = score(elderly, model)
        risk = risks(outcomes, "AD")
        shares.append(np.mean([kiel[cohort_rows(sample, model)].mean() for sample in elderly]))
        print(
            f"\nmatch {match}: {len(elderly)} subjects, Kiel {shares[-1]:.0%} of a cohort, "
            f"controls' P(AD) {risk[controls].mean():.2f}, cases' {risk[~controls].mean():.2f}"
        )
    balance = [outcome.provenance.cohort.balance["age"] for outcome in outcomes]
    before, after = (
        np.mean([getattr(own, key) for own in balance]) for key in ("smd_unmatched", "smd")
    )
    print(f"standardised age difference {before:.2f} -> {after:.2f}")
    assert after < before / 2 and shares[1] < shares[0] / 2
