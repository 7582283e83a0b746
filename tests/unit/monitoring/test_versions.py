import json

from adaptms.domain.reference import Reference
from adaptms.domain.summary import ModelSummary
from adaptms.method.training import fit_model
from adaptms.monitoring.versions import compare
from adaptms.simulation.lab import Lab


def summary(stabilities, recipe, auc, samples):
    fields = {
        "features": [{"protein": p, "gene": "", "stability": s} for p, s in stabilities.items()],
        "recipe": {"selector": "ttest", "classifier": "logistic", "c": 1, "weighting": 0} | recipe,
        "metrics": {"auc": auc, "brier": None},
        "samples": samples,
        "per_class": {"case": samples // 2},
    }
    return ModelSummary(**fields, feature_list="", subjects=samples, quantity="", columns=())


def test_what_came_went_and_changed():
    a = summary({"A": 1, "B": 0.9, "C": 0.1}, {"method": "auto", "top": 20}, 0.75, 40)
    b = summary({"A": 0.8, "B": 1, "D": 0.2, "E": 0.3}, {"method": "auto", "top": 50}, 0.875, 60)
    changed = compare(a, b)
    features = changed.features
    assert [[f.protein for f in getattr(features, k)] for k in ("added", "removed", "kept")] == [
        ["E", "D"],
        ["C"],
        ["B", "A"],
    ]
    assert (features.overlap, features.stable_overlap) == (0.4, 1)
    assert changed.model_dump()["recipe"] == {"top": {"before": 20, "after": 50}}
    assert changed.metrics["auc"].change == 0.125
    assert changed.metrics["brier"].change is None
    assert changed.samples.change == 20


def test_a_model_is_the_same_as_itself():
    lab = Lab(0, 60)
    own = fit_model(lab.tasks()[0], Reference.of(lab.draw(20))).summary()
    same = compare(own, own)
    json.dumps(same.model_dump(), allow_nan=False)
    assert (same.features.overlap, same.features.added, same.recipe) == (1, [], {})
