"""What changed between two versions of a model."""

from collections.abc import Mapping

from adaptms.domain.monitoring import (
    FeatureChanges,
    FigureChange,
    KeptFeature,
    SettingChange,
    VersionComparison,
)
from adaptms.domain.summary import Feature, ModelSummary

# A protein chosen in at least this share of the subsets is part of the list's core.
_STABLE = 0.5


def compare(a: ModelSummary, b: ModelSummary) -> VersionComparison:
    """From `a` to `b`."""
    old, new = _by_stability(a), _by_stability(b)
    cores = [{p for p, f in side.items() if f.stability >= _STABLE} for side in (old, new)]
    return VersionComparison(
        features=FeatureChanges(
            added=[f for protein, f in new.items() if protein not in old],
            removed=[f for protein, f in old.items() if protein not in new],
            kept=[
                KeptFeature(**dict(f), stability_before=old[protein].stability)
                for protein, f in new.items()
                if protein in old
            ],
            overlap=_jaccard(set(old), set(new)),
            stable_overlap=_jaccard(*cores),
        ),
        recipe={
            name: SettingChange(before=before, after=after)
            for name, before in a.recipe
            if (after := getattr(b.recipe, name)) != before
        },
        metrics=_changes(dict(a.metrics), dict(b.metrics)),
        samples=_change(a.samples, b.samples),
        per_class=_changes(a.per_class, b.per_class),
    )


def _by_stability(summary: ModelSummary) -> dict[str, Feature]:
    return {f.protein: f for f in sorted(summary.features, key=lambda f: (-f.stability, f.protein))}


def _jaccard(a: set[str], b: set[str]) -> float | None:
    return len(a & b) / len(a | b) if a | b else None


def _changes(
    a: Mapping[str, float | None], b: Mapping[str, float | None]
) -> dict[str, FigureChange]:
    return {name: _change(a.get(name), b.get(name)) for name in {**a, **b}}


def _change(before: float | None, after: float | None) -> FigureChange:
    change = None if before is None or after is None else after - before
    return FigureChange(before=before, after=after, change=change)
