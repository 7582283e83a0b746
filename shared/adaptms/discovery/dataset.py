"""From samples to the matrix that a study analyses, counting what each step leaves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from adaptms.discovery.cleaning import constant_features, failed_runs
from adaptms.discovery.settings import Settings
from adaptms.discovery.summary import Missingness, Step
from adaptms.domain.errors import InputError
from adaptms.domain.names import spellings
from adaptms.domain.reference import Reference
from adaptms.domain.sample import UNSPECIFIED, Sample
from adaptms.domain.twins import in_two_classes, one_subject_each, specimen_rows
from adaptms.domain.types import Floats, Ints
from adaptms.evaluation.cohort import Cohort, Member, cohort_of
from adaptms.method.proteins import merge_groups

BATCH_COLUMNS = ("plex", "batch", "site")
LEAST_COMPARED = 3  # subjects in a group that is compared but not trained on


@dataclass(frozen=True, eq=False)
class Dataset:
    """One stratum, cleaned. The study learns from `reference` alone."""

    reference: Reference  # the samples of the classes
    truth: Ints
    compared: Reference  # by the rank tests: those, then the label's other groups
    groups: list[str]  # the group of each row of `compared`
    batch_column: str | None
    flow: list[Step]
    outliers: dict[str, str]  # sample id -> why it was left out
    constant: list[str]  # features that were left out

    @cached_property
    def values(self) -> Floats:
        return self.reference.values.astype(np.float64)

    @cached_property
    def subjects(self) -> NDArray[np.str_]:
        return np.array(self.reference.subjects)

    @cached_property
    def batches(self) -> NDArray[np.str_]:
        """Samples without a batch count as one more."""
        names = self.column(self.batch_column or "")
        return np.where(names == "", "(none)", names)

    def column(self, name: str) -> NDArray[np.str_]:
        return np.array(spellings(row.get(name, "") for row in self.reference.metadata))


def split_strata(samples: Sequence[Sample], settings: Settings) -> dict[str, list[Sample]]:
    """The samples of each stratum; without strata, all under an empty name."""
    if not samples:
        raise InputError("no samples to study. Check the files, and any --where.")
    known = {column for sample in samples for column in sample.metadata}
    named = {"--label": settings.label, "--strata": settings.strata, "--batch": settings.batch}
    for option, column in (named | {"--group-by": settings.group_by}).items():
        if column not in (*known, None, "none" if option == "--batch" else "subject"):
            found = f"found {_quoted(sorted(known))}" if known else "no sample has any"
            raise InputError(
                f'{option}: no column "{column}"; {found}. Check the name, and that --sheet '
                "lists these samples."
            )
    if settings.strata is None:
        return {"": list(samples)}
    strata: dict[str, list[Sample]] = {}
    names = spellings(sample.metadata.get(settings.strata, "") for sample in samples)
    for name, sample in zip(names, samples, strict=True):
        if name:
            strata.setdefault(name, []).append(sample)
    return dict(sorted(strata.items()))


def build_dataset(
    samples: Sequence[Sample], genes: Mapping[str, str], settings: Settings
) -> Dataset:
    """Keep the labelled samples that did not fail, and the features that vary.

    Gaps are only counted: each fold filters on its own.
    """
    if len(kinds := {s.measurement.quantity for s in samples} - {UNSPECIFIED}) > 1:
        raise InputError(
            f"the samples mix quantities that cannot be compared: {_quoted(sorted(kinds))}. "
            "Study one kind, or keep them apart with --strata."
        )
    everything = merge_groups(Reference.of(samples, genes))
    specimens = specimen_rows(samples)
    everything = replace(everything, subjects=one_subject_each(everything.subjects, specimens))
    # The classes go first, so that their samples take the user's spelling.
    labels = spellings([*settings.classes, *(s.metadata.get(settings.label, "") for s in samples)])
    groups = np.array(labels[len(settings.classes) :], dtype=object)
    _require_classes(groups, settings)

    flow = [_step("Read, with zero and infinity as missing", everything.values)]
    rows: Ints = np.flatnonzero(groups != "")
    flow.append(_step("Labelled", everything.values[rows]))
    failed = failed_runs(everything.values[rows]) if settings.outliers else {}
    outliers = {everything.sample_ids[rows[i]]: why for i, why in failed.items()}
    rows = np.delete(rows, list(failed))
    flow.append(_step("Without outlying samples", everything.values[rows]))
    if lost := [name for name in settings.classes if name not in groups[rows]]:
        raise InputError(
            f'every sample of class "{lost[0]}" looks like a failed run '
            f"({next(iter(outliers.values()))}). Check them, or use --keep-outliers."
        )
    if specimens:
        rows = _once_each(rows, specimens, groups)
        flow.append(
            _step("One run of each specimen, unless its labels differ", everything.values[rows])
        )
        if lost := [name for name in settings.classes if name not in groups[rows]]:
            raise InputError(f'every sample of class "{lost[0]}" has a twin in another class')

    sizes = Counter(group for group, _ in {(groups[i], everything.subjects[i]) for i in rows})
    trained = [i for i in rows.tolist() if groups[i] in settings.classes]
    others = [i for i in rows.tolist() if groups[i] not in settings.classes]
    tested = trained + [i for i in others if sizes[groups[i]] >= LEAST_COMPARED]
    truth = np.array([settings.classes.index(groups[i]) for i in trained])
    flow.append(_step("In the classes", everything.values[trained]))
    # A feature that differs in under half of the smallest class cannot mark it.
    flat = constant_features(everything.values[trained], (np.bincount(truth).min() - 1) // 2)
    constant = list(compress(everything.proteins, flat))
    if constant:
        ids, names = (list(compress(x, ~flat)) for x in (everything.proteins, everything.genes))
        everything = replace(
            everything, proteins=ids, genes=names, values=everything.values[:, ~flat]
        )
        flow.append(_step("Without constant features", everything.values[trained]))
    reference = everything.take(trained)
    missing = np.isnan(reference.values).mean(axis=0)
    limited = reference.values[:, missing <= settings.max_missing]
    flow.append(_step(f"Features missing in at most {settings.max_missing:.0%}", limited))
    if settings.missing == "drop":
        flow.append(_step("Complete features", reference.values[:, missing == 0]))
    if flow[-1].features < 2:
        raise InputError(
            f"only {flow[-1].features} features vary and are measured often enough to select from. "
            "Impute with --missing minimum, and if need be raise --max-missing."
        )
    if settings.missing != "drop":
        flow.append(flow[-1].model_copy(update={"step": "Imputed", "missing": 0.0}))

    compared, names = everything.take(tested), groups[tested].tolist()
    data = Dataset(reference, truth, compared, names, None, flow, outliers, constant)
    candidates = [settings.batch] if settings.batch else BATCH_COLUMNS
    # A column is no batch if it is the same for all samples, or another for each.
    usable = [name for name in candidates if 1 < len(set(data.column(name))) < len(truth)]
    return replace(data, batch_column=next(iter(usable), None))


def cohort(data: Dataset, settings: Settings) -> Cohort:
    """Of every group that is compared, the classes first."""
    runs, depths = data.compared, np.isfinite(data.compared.values).sum(axis=1).tolist()
    members = list(map(Member, runs.subjects, data.groups, runs.metadata, depths))
    groups = list(dict.fromkeys([*settings.classes, *sorted(data.groups)]))
    return cohort_of(members, groups, filter(None, [data.batch_column]))


def missingness(data: Dataset) -> list[Missingness]:
    seen = ~np.isnan(data.values)
    seen = seen[:, seen.any(axis=0)]
    table = []
    for name in np.unique(data.batches).tolist():
        batch = seen[data.batches == name]
        own = batch.any(axis=0)
        shares = {"within": 1 - batch[:, own].mean(), "across": 1 - batch.mean()}
        table.append(Missingness(batch=name, samples=len(batch), features=own.sum(), **shares))
    return table


def _require_classes(groups: NDArray[np.object_], settings: Settings) -> None:
    found = Counter(group for group in groups if group)
    if absent := [name for name in settings.classes if name not in found]:
        listed = ", ".join(f'"{name}" ({count})' for name, count in found.most_common(12))
        raise InputError(
            f'no measured sample has {settings.label} "{absent[0]}"; found '
            f"{'only one class, ' if len(found) == 1 else ''}{listed or 'no label'}. "
            "A study needs samples of each --class."
        )


def _once_each(rows: Ints, specimens: list[list[int]], groups: NDArray[np.object_]) -> Ints:
    """The first run of each specimen; or none, if their labels differ."""
    present = set(rows.tolist())
    specimens = [[row for row in runs if row in present] for runs in specimens]
    repeats = {row for runs in specimens for row in runs[1:]}
    return np.setdiff1d(rows, [*repeats, *in_two_classes(groups.tolist(), specimens)])


def _step(name: str, values: Floats) -> Step:
    gaps = np.isnan(values)
    gaps = gaps[:, ~gaps.all(axis=0)]
    share = float(gaps.mean()) if gaps.size else 0.0
    return Step(step=name, samples=len(gaps), features=gaps.shape[1], missing=share)


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
