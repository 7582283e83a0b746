"""A model's answers for the rows of a reference, none informed by its own subject's label."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from adaptms.domain.outcome import Outcome
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Measurement, Sample
from adaptms.domain.types import Floats, Ints, Mask
from adaptms.method.model import Model
from adaptms.method.scoring import score
from adaptms.method.settings import settings_of
from adaptms.method.site_effects import flattening

# The most rows that are scored afresh. The candidate's held-out scores still cover every row.
_SCORED = 6000
_AS_STRANGERS = 600
_CHUNK = 100


def held_out_scores(
    model: Model, reference: Reference, unseen: Mask, first: Mask | None = None
) -> Floats:
    """Each row's `Outcome.answer` at equal priors: held out, or scored afresh if `unseen`.

    NaN where the model has none to give. Of too many unseen rows, `first` are not passed over.
    """
    found = np.full((len(unseen), model.task.answer_size), np.nan)
    member = {name: i for i, name in enumerate(model.sample_ids)}
    relatives, folds = defaultdict(list), defaultdict(set)
    for name, subject in zip(reference.sample_ids, reference.subjects, strict=True):
        relatives[subject].append(name)
        if name in member:
            folds[subject].add(model.folds[member[name]])
    held_out = model.held_out()
    for row in np.flatnonzero(~unseen):
        name = reference.sample_ids[row]
        # Samples since found to be one subject's may have vouched for each other across folds.
        if name in member and len(folds[reference.subjects[row]]) == 1:
            found[row] = held_out[member[name]]
    hedges = settings_of(model.task).learns_sites
    pools = [unseen] if first is None else [unseen, unseen & first]
    chosen = sorted(
        {row for own in pools for row in at_most(_SCORED, np.flatnonzero(own)).tolist()}
    )
    for start in range(0, len(chosen), _CHUNK):
        chunk = chosen[start : start + _CHUNK]
        samples = [_sample(reference, row, relatives[reference.subjects[row]]) for row in chunk]
        for row, outcome in zip(chunk, score(samples, model), strict=True):
            if given := outcome.probabilities:
                odds = np.array([given[name] for name in model.task.classes]) / model.priors
                # Caution at an unseen site would also hide that its labels run against its scores.
                if hedges and (standing := outcome.standing) and not standing.evidence:
                    odds **= 1 / flattening(standing.uncertainty**2)
                found[row] = odds / odds.sum()
            elif outcome.estimate:
                found[row] = outcome.answer
    return found


def as_strangers(model: Model, reference: Reference) -> Iterator[Outcome]:
    """What a model says of some of the rows, taken for new subjects'. It is no measure of skill."""
    rows = at_most(_AS_STRANGERS, np.arange(len(reference.sample_ids))).tolist()
    for start in range(0, len(rows), _CHUNK):
        samples = (_sample(reference, row, ()) for row in rows[start : start + _CHUNK])
        yield from score([replace(sample, id="", subject="") for sample in samples], model)


def at_most(most: int, rows: Ints) -> Ints:
    """All of the rows, or always the same random choice of them."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _sample(reference: Reference, row: int, relatives: Sequence[str]) -> Sample:
    values = 10 ** reference.values[row].astype(np.float64)
    return Sample(
        reference.sample_ids[row],
        reference.subjects[row],
        Measurement.of(reference.proteins, values, reference.quantity),
        reference.metadata[row],
        tuple(relatives),
    )
