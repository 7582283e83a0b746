"""Site calibration: what a site, with its instrument and its search, adds to each protein."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from adaptms.domain.errors import InputError
from adaptms.domain.folds import FOLDS
from adaptms.domain.names import category
from adaptms.domain.reference import Reference
from adaptms.domain.sample import UNSPECIFIED, Sample
from adaptms.domain.standing import Basis, Drift
from adaptms.domain.task import Task
from adaptms.domain.types import Floats, Ints, Json
from adaptms.method.origins import shrink
from adaptms.method.profile import choose_anchors, shifts_from
from adaptms.method.proteins import Catalogue, merge_groups
from adaptms.method.robust import centre_and_scale, observed_mean, quantiles, zero_gaps
from adaptms.method.site_effects import SiteEffect

__all__ = ["Basis", "Offsets", "SiteOffsets", "corrected", "estimate", "fit_site_offsets"]

_MIN_SUBJECTS = 3  # labelled ones: with fewer, the offsets would be mostly their own biology
_FAILED = 0.3  # a run with less than this share of the anchors has failed, and is left out


class Offsets(NamedTuple):
    """In log10, to subtract from a run."""

    shift: float  # from every protein
    values: list[float]  # and from each in particular
    # The samples and subjects that were left out, for which these offsets are meant.
    sample_ids: list[str]
    subjects: list[str]
    effect: SiteEffect | None = None  # what is left in the score of one model


@dataclass(frozen=True, eq=False)
class SiteOffsets:
    """A site's calibration. Without a `model_id` it is by protein alone, and suits any model."""

    basis: Basis
    runs: int
    proteins: list[str]  # sorted
    # From all runs. Labelled runs add one set without each fold, or their labels would reach
    # their own scores.
    sets: list[Offsets]
    model_id: str | None = None
    supersedes: bool = False  # what any model has learnt of the site is out of date
    drift: Drift | None = None
    _aligned: WeakKeyDictionary[Catalogue, Floats] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )

    @classmethod
    def drifted(cls, drift: Drift) -> "SiteOffsets":
        """Sets aside all that is known of a site."""
        return cls("labelled", 0, [], [], supersedes=True, drift=drift)

    def set_for(self, sample_id: str, subject: str, relatives: Sequence[str] = ()) -> int | None:
        """The set that has not seen a sample's label. Subjects merged since may have none."""
        ids = {sample_id, *relatives}
        hit = [
            i
            for i, own in enumerate(self.sets)
            if subject in own.subjects or not ids.isdisjoint(own.sample_ids)
        ]
        return None if len(hit) > 1 or not self.sets else max(hit, default=0)

    def of(self, catalogue: Catalogue, index: int | None) -> Floats:
        """What one set subtracts from each of the catalogue's proteins."""
        if index is None:
            return np.zeros(len(catalogue.proteins))
        if catalogue not in self._aligned:
            aligned = [
                own.shift + zero_gaps(catalogue.lay_out(self.proteins, np.array(own.values)).logs)
                for own in self.sets
            ]
            self._aligned[catalogue] = np.array(aligned)
        return np.asarray(self._aligned[catalogue][index])

    def __reduce__(self) -> tuple[Any, ...]:
        """Sent to another process without its cache."""
        return SiteOffsets.from_json, (self.to_json(),)

    def to_json(self) -> Json:
        sets = [own._asdict() | {"effect": own.effect and asdict(own.effect)} for own in self.sets]
        names = ("basis", "runs", "proteins", "model_id", "supersedes", "drift")
        return {name: getattr(self, name) for name in names} | {"sets": sets}

    @classmethod
    def from_json(cls, data: Json) -> "SiteOffsets":
        sets = [
            Offsets(**own | {"effect": own.get("effect") and SiteEffect(**own["effect"])})
            for own in data["sets"]
        ]
        drift = data.get("drift") and Drift(data["drift"])
        fields: Json = data | {"sets": sets, "drift": drift}
        return cls(**fields)


def corrected(reference: Reference, offsets: Sequence[SiteOffsets | None]) -> Reference:
    """The reference with each calibrated row moved as it would be for scoring."""
    if not any(offsets):
        return reference
    catalogue, values = Catalogue(reference.proteins), reference.values.copy()
    for row, site in enumerate(offsets):
        if site is not None:
            index = site.set_for(reference.sample_ids[row], reference.subjects[row])
            values[row] -= site.of(catalogue, index)
    return replace(reference, values=values)


def fit_site_offsets(
    task: Task,
    reference: Reference,
    samples: Sequence[Sample],
    *,
    basis: Basis,
    comparators: Sequence[Sample] = (),
    offsets: Sequence[SiteOffsets | None] | None = None,
) -> SiteOffsets:
    """Compare each of a site's runs like with like, so that the case mix does not matter.

    That is with its own class in the reference (`labelled`), the same subject among `comparators`
    (`bridging`), or all `comparators`, which are runs of the same pool (`qc`). `offsets` are those
    already in force for the reference's rows, as for `fit_model`.
    """
    stated = {run.measurement.quantity for run in (*samples, *comparators)} | {reference.quantity}
    if len(quantities := sorted(stated - {UNSPECIFIED})) > 1:
        raise InputError(f"the runs mix quantities ({', '.join(quantities)}); use one throughout")
    if basis == "labelled":
        reference = corrected(merge_groups(reference), offsets or ())
        samples, groups, baseline, baseline_groups = _by_class(task, reference, samples)
    else:
        samples, groups, baseline, baseline_groups = _by_source(basis, samples, comparators)

    anchors = choose_anchors(baseline.values)
    centre = quantiles(baseline.values[:, anchors].T, [0.5])[0]
    shifts = shifts_from(centre, baseline.values[:, anchors])
    levelled = baseline.values - (shifts - shifts.mean())[:, None]
    inside = 1.0 * (baseline_groups == np.c_[: baseline_groups.max() + 1])
    expected = np.where(inside @ np.isfinite(levelled), observed_mean(levelled, inside), np.nan)

    catalogue = Catalogue(baseline.proteins)
    values = np.array([catalogue.locate(sample.measurement).logs for sample in samples])
    gaps = values - expected[groups]
    usable = np.isfinite(gaps[:, anchors]).mean(axis=1) >= _FAILED
    samples, gaps = [s for s, ok in zip(samples, usable, strict=True) if ok], gaps[usable]
    subjects = list(dict.fromkeys(sample.subject for sample in samples))
    if len(subjects) < (needed := _MIN_SUBJECTS if basis == "labelled" else 1):
        raise InputError(
            f"{basis} calibration needs usable runs of {needed} or more subjects and has "
            f"{len(subjects)}; the others have too few of the reference's proteins"
        )

    subject_of = np.array([subjects.index(sample.subject) for sample in samples])
    if basis != "labelled":
        sets = [Offsets(*estimate(gaps, anchors, np.ones(len(gaps)), None), [], [])]
    else:
        noise = centre_and_scale(levelled - expected[baseline_groups])[1] ** 2
        shares, folds = 1 / np.bincount(subject_of)[subject_of], subject_of % FOLDS
        sets = [Offsets(*estimate(gaps, anchors, shares, noise), [], [])]
        for fold in range(min(FOLDS, len(subjects))):
            out = folds == fold
            found = estimate(gaps[~out], anchors, shares[~out], noise)
            ids = [samples[i].id for i in np.flatnonzero(out)]
            sets.append(Offsets(*found, ids, subjects[fold::FOLDS]))
    return SiteOffsets(basis, len(samples), baseline.proteins, sets)


_Paired = tuple[list[Sample], Ints, Reference, Ints]


def _by_class(task: Task, reference: Reference, samples: Sequence[Sample]) -> _Paired:
    classes = [task.class_of(sample.metadata) for sample in samples]
    samples = [s for s, index in zip(samples, classes, strict=True) if index is not None]
    if len({sample.subject for sample in samples}) < _MIN_SUBJECTS:
        raise InputError(
            f"labelled calibration needs runs of {_MIN_SUBJECTS} or more subjects whose "
            f'"{task.label}" is one of {", ".join(task.classes)}; label more, or use bridging or qc'
        )
    own_ids, own_subjects = {s.id for s in samples}, {s.subject for s in samples}
    own_sites = {category(s.metadata["site"]) for s in samples if "site" in s.metadata}
    rows = {
        row: index
        for row, metadata in enumerate(reference.metadata)
        if (index := task.class_of(metadata)) is not None
        and reference.sample_ids[row] not in own_ids
        and reference.subjects[row] not in own_subjects
        and category(metadata.get("site", "")) not in own_sites
    }
    groups = [index for index in classes if index is not None]
    if absent := sorted(set(groups) - set(rows.values())):
        raise InputError(
            f'the reference has no "{task.classes[absent[0]]}" from another site to compare with; '
            "add some, or use bridging or qc"
        )
    return samples, np.array(groups), reference.take(list(rows)), np.array(list(rows.values()))


def _by_source(basis: Basis, samples: Sequence[Sample], comparators: Sequence[Sample]) -> _Paired:
    def source(run: Sample) -> str:
        return run.subject if basis == "bridging" else "pool"

    number = {name: i for i, name in enumerate(dict.fromkeys(map(source, comparators)))}
    samples = [sample for sample in samples if source(sample) in number]
    baseline = merge_groups(Reference.of(comparators))
    if not samples or not baseline.proteins:
        same = "subjects" if basis == "bridging" else "pool"
        raise InputError(
            f"{basis} calibration needs runs of the same {same} from the site and from the "
            "reference's sites; give both"
        )
    groups, baseline_groups = (
        np.array([number[source(r)] for r in own]) for own in (samples, comparators)
    )
    return samples, groups, baseline, baseline_groups


def estimate(
    gaps: Floats, anchors: Ints, shares: Floats, noise: Floats | None
) -> tuple[float, list[float]]:
    """The mean gap per protein, shrunk as far as noise could explain it (empirical Bayes)."""
    shifts = shifts_from(np.zeros(len(anchors)), gaps[:, anchors])
    gaps = gaps - shifts[:, None]
    mean, count = observed_mean(gaps, shares), shares @ np.isfinite(gaps)
    if noise is None:
        # The same material on both sides: the runs' own scatter is the noise.
        squares, freedom = (zero_gaps(gaps - mean) ** 2).sum(axis=0), np.maximum(count - 1, 0)
        noise = (squares + 3 * squares.sum() / max(freedom.sum(), 1)) / (freedom + 3)
    return float(shifts.mean()), shrink(mean, count, noise).round(5).tolist()
