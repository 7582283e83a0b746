"""Noise that was injected twice, under two names and no subject, must not look like a test."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from adaptms.domain import twins
from adaptms.domain.sample import Measurement, Sample
from adaptms.method.estimator import AdaptiveClassifier
from adaptms.simulation.files import write_matrix, write_sheet
from adaptms_services.cli.main import main
from tests.integration.hub.steps import DISEASE, add, define, results

PEOPLE, PROTEINS = 80, [f"P{i:05d}" for i in range(200)]
CHANCE = pytest.approx(0.5, abs=0.17)  # 2.5 standard errors for 80 people


def twice(seed=0):
    """People differ by 0.25 log10, injections by 0.08, and a twentieth of the values are lost."""
    rng = np.random.default_rng(seed)
    people = rng.normal(6, 0.8, len(PROTEINS)) + rng.normal(0, 0.25, (PEOPLE, len(PROTEINS)))
    logs = np.tile(people, (2, 1)) + rng.normal(0, 0.08, (2 * PEOPLE, len(PROTEINS)))
    logs[rng.random(logs.shape) < 0.05] = np.nan
    return logs + rng.normal(0, 0.1, (len(logs), 1)), np.arange(len(logs)) % 2


def samples():
    return [
        Sample(f"run{i:03d}", f"run{i:03d}", Measurement.of(PROTEINS, 10**row), about)
        for i, (row, label) in enumerate(zip(*twice(), strict=True))
        for about in [{"diagnosis": DISEASE.classes[label]}]
    ]


def auc_of(found):
    scored = [r for r in found if r["probabilities"]]
    assert len(scored) > 0.9 * len(found)
    truth = [int(r["sample_id"][3:]) % 2 for r in scored]
    return roc_auc_score(truth, [r["probabilities"]["case"] for r in scored])


def test_in_a_hub(hub):
    add(hub, samples())
    define(hub, DISEASE)
    hub.settle()
    assert hub.tasks.record("disease").model.summary.subjects == PEOPLE
    assert auc_of(results(hub)) == CHANCE


def test_when_the_second_injections_come_after_the_model(hub):
    add(hub, samples()[:PEOPLE])
    define(hub, DISEASE)
    hub.settle()
    add(hub, samples()[PEOPLE:])
    assert auc_of([r for r in results(hub) if int(r["sample_id"][3:]) >= PEOPLE]) == CHANCE
    assert hub.audit.verify().ok


def test_in_the_estimator_and_not_if_twins_go_unseen(monkeypatch):
    def auc():
        logs, labels = twice()
        folds = StratifiedKFold(3, shuffle=True, random_state=0)
        found = cross_val_predict(
            AdaptiveClassifier(), logs, labels, cv=folds, method="predict_proba"
        )
        return roc_auc_score(labels, found[:, 1])

    assert auc() == CHANCE
    monkeypatch.setattr(twins, "_MAX_RATIO", 0)
    assert auc() > 0.75


def study(command, tmp_path, capsys):
    files = (
        write_matrix(samples(), tmp_path / "pg_matrix.tsv"),
        write_sheet(samples(), tmp_path / "sheet.csv"),
    )
    line = f"{command} {files[0]} --sheet {files[1]} --label diagnosis --class control --class case"
    with pytest.raises(SystemExit) as ended:
        main([*line.split(), "--repeats", "1", "--out", str(tmp_path / "out"), "--json"])
    said = capsys.readouterr()
    assert ended.value.code == 0, said.err
    return json.loads(said.out)


def test_in_evaluate(tmp_path, capsys):
    found = study("evaluate --quick", tmp_path, capsys)
    assert found["reference"]["subjects"] == PEOPLE
    for pipeline in found["designs"]["cross_validation"]["pipelines"].values():
        assert pipeline["auc"] == CHANCE


def test_in_discover(tmp_path, capsys):
    found = study("discover --missing minimum", tmp_path, capsys)
    assert len(found["subjects"]) == found["flow"][-1]["samples"] == PEOPLE
    assert np.mean([model["auc"]["mean"] for model in found["models"].values()]) == CHANCE
