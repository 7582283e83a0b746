"""Where runs lie against each other. A picture only: nothing is learnt from it."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.utils.extmath import randomized_svd

from adaptms.domain.names import spellings
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Sample
from adaptms.domain.task import Task
from adaptms.evaluation.summary import Place, RunMap
from adaptms.method.proteins import merge_groups
from adaptms.method.robust import spaced, zero_gaps

MOST_RUNS = 1000  # of each set
_COMPLETE = 0.8  # of each set's runs: filled gaps would draw a set together by themselves


def run_map(sets: Mapping[str, Sequence[Sample]], task: Task, column: str) -> RunMap | None:
    """Principal components of the shared proteins. A run without a site goes by its set's name."""
    shown = [(n, own[i]) for n, own in sets.items() for i in spaced(np.arange(len(own)), MOST_RUNS)]
    values = merge_groups(Reference.of([run for _, run in shown])).values
    names, seen = np.array([name for name, _ in shown]), np.isfinite(values)
    shared = np.all([seen[names == n].mean(axis=0) >= _COMPLETE for n in np.unique(names)], axis=0)
    kept = np.flatnonzero(seen[:, shared].sum(axis=1) > shared.sum() / 2)
    if min(len(kept), shared.sum()) < 3:
        return None
    values = values[np.ix_(kept, shared)].astype(float)
    values -= np.nanmedian(values, axis=0)
    values -= np.nanmedian(values, axis=1, keepdims=True)  # the loading
    values = zero_gaps(values - np.nanmean(values, axis=0))
    left, sizes, _ = randomized_svd(values, 2, random_state=0)
    shown = [shown[row] for row in kept]
    sites = spellings(run.metadata.get(column, name) for name, run in shown)
    labels = [task.class_of(run.metadata) or 0 for _, run in shown]
    return RunMap(
        proteins=int(shared.sum()),
        explained=(sizes**2 / max((values**2).sum(), 1e-12)).round(4).tolist(),
        places=[
            Place(site=site, label=None if task.numeric else task.classes[label], x=x, y=y)
            for site, label, (x, y) in zip(sites, labels, (left * sizes).round(4), strict=True)
        ],
    )
