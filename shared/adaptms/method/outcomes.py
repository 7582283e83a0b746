"""From a prediction to an outcome: what it rests on, and why it is not a call."""

from functools import partial
from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import TypeAdapter

from adaptms.domain.conditions import in_words
from adaptms.domain.outcome import (
    CohortSummary,
    Contribution,
    Estimate,
    NoCall,
    Outcome,
    Quality,
    ReasonCode,
    Regrouped,
    Scoring,
)
from adaptms.domain.sample import Sample
from adaptms.domain.standing import SiteStanding, Standing, origin_of
from adaptms.domain.types import Floats
from adaptms.method.estimation import Estimation
from adaptms.method.matching import Cohort
from adaptms.method.model import Model
from adaptms.method.pipeline import Pipeline, Refit
from adaptms.method.prediction import Prediction
from adaptms.method.proteins import Located

_CONTRIBUTIONS = 20
_AS_CONTRIBUTIONS = TypeAdapter(tuple[Contribution, ...])  # quicker than one by one
_IMBALANCED = 0.5  # standardised mean difference; customarily a "medium" one


class _Listing(NamedTuple):
    """A pipeline's names, in the forms that every outcome needs."""

    features: "np.typing.NDArray[np.object_]"
    names: list[str]  # features, then covariates
    genes: list[str]
    chosen: frozenset[str]
    version: str


_LISTINGS: WeakKeyDictionary[Pipeline, _Listing] = WeakKeyDictionary()


def _listing(model: Model, pipeline: Pipeline) -> _Listing:
    if (known := _LISTINGS.get(pipeline)) is None:
        features, clinical = pipeline.features.tolist(), pipeline.clinical.names
        names = [model.proteins[i] for i in features]
        known = _LISTINGS[pipeline] = _Listing(
            features=np.array(names, dtype=object),
            names=names + clinical,
            genes=[model.genes[i] for i in features] + [""] * len(clinical),
            chosen=frozenset(names),
            version=pipeline.version(model.proteins),
        )
    return known


def explain(
    sample: Sample,
    model: Model,
    pipeline: Pipeline,
    located: Located,
    quality: Quality,
    found: Prediction | Estimation | NoCall,
) -> Outcome:
    if isinstance(found, NoCall):
        return found.outcome(quality, _scoring(model, pipeline, located)(notes=tuple(model.notes)))
    task, classes, refit = model.task, model.task.classes, found.refit
    cohort = pipeline.matcher.describe(found.cohort, sample.metadata)
    effect, origin = found.effect, origin_of(sample.metadata)
    standing = effect.standing(origin, unlike=found.unlike) if effect else None
    notes = [*model.notes, *_notes(sample, refit, cohort)]
    code = reason = call = probabilities = estimate = towards = None
    plausible: tuple[str, ...] = ()
    if isinstance(found, Estimation):
        value, low, high = found.numbers
        unit = task.numeric.unit if task.numeric else ""
        estimate = Estimate(
            value=value,
            low=low,
            high=high,
            level=1 - task.alpha,
            baseline=found.baseline,
            unit=unit,
        )
        parts = refit.parts[0] * found.slope
        code, reason = _doubt_on_estimate(model, pipeline, found.cohort, standing)
    else:
        call, probabilities = (
            classes[found.call],
            dict(zip(classes, found.probabilities, strict=True)),
        )
        plausible = tuple(compress(classes, found.plausible))
        # In log-odds of one class against the mean of the others.
        index = 1 if len(classes) == 2 else found.call
        towards = classes[index]
        parts = refit.parts[index] * (found.slope * len(classes) / (len(classes) - 1))
        if len(plausible) > 1:
            code, reason = _doubt(model, pipeline, plausible, standing)
        elif standing and standing.state != Standing.QUALIFIED:
            notes.append(f"{standing.words}; the call is clear enough to withstand a site's offset")
    return Outcome(
        status="uncertain" if code else "called",
        call=call,
        probabilities=probabilities,
        estimate=estimate,
        reason=reason,
        reason_code=code,
        standing=standing,
        contributions=_contributions(sample, model, refit, parts),
        quality=quality,
        provenance=_scoring(model, refit.pipeline, located)(
            cohort=cohort,
            notes=tuple(notes),
            reselected=refit.pipeline is not pipeline,
            plausible=plausible,
            contributions_towards=towards,
        ),
    )


def _scoring(model: Model, pipeline: Pipeline, located: Located) -> partial[Scoring]:
    """With the fields that are known whether or not there is a refit."""
    names, seen = _listing(model, pipeline), np.isfinite(located.logs[pipeline.features])
    return partial(
        Scoring,
        proteins_used=names.features[seen].tolist(),
        proteins_missing=names.features[~seen].tolist(),
        regrouped=Regrouped(
            matched={k: v for k, v in located.regrouped.items() if k in names.chosen},
            ambiguous=tuple(protein for protein in located.ambiguous if protein in names.chosen),
        ),
        feature_list=names.version,
        recipe=pipeline.recipe_summary,
        cross_fitted=pipeline.profile is not model.pipelines[0].profile,
        prevalence=dict(zip(model.task.classes, model.priors.tolist(), strict=True)) or None,
    )


def _doubt(
    model: Model, pipeline: Pipeline, plausible: tuple[str, ...], standing: SiteStanding | None
) -> tuple[ReasonCode, str]:
    reason = f"more than one class is plausible: {', '.join(plausible)}"
    sure = pipeline.calibration.is_sure
    if sure and (model.at_chance or pipeline.at_chance):
        return ReasonCode.AT_CHANCE, f"{reason}; the model does no better than chance"
    if standing and standing.state != Standing.QUALIFIED:
        return _code_of(standing), f"{reason}; {standing.words}"
    if sure:
        return ReasonCode.SEVERAL_PLAUSIBLE, reason
    small = f"the reference is too small to rule out each at alpha {pipeline.task.alpha:g}"
    return ReasonCode.SMALL_REFERENCE, f"{reason}; {small}"


def _doubt_on_estimate(
    model: Model, pipeline: Pipeline, cohort: Cohort, standing: SiteStanding | None
) -> tuple[ReasonCode, str] | tuple[None, None]:
    calibration = pipeline.calibration_for(cohort)
    if not calibration.is_sure:
        small = f"the reference is too small for a {1 - pipeline.task.alpha:.0%} interval"
        return ReasonCode.SMALL_REFERENCE, small
    if model.at_chance or calibration.at_chance:
        return ReasonCode.AT_CHANCE, "the model does no better than chance"
    if standing and standing.state != Standing.QUALIFIED:
        return _code_of(standing), f"the interval is widened, and unproven here: {standing.words}"
    return None, None


def _code_of(standing: SiteStanding) -> ReasonCode:
    if standing.drift:
        return ReasonCode.DRIFTED_SITE
    return ReasonCode.UNQUALIFIED_SITE if standing.lacking else ReasonCode.UNLIKE_REFERENCE


def _contributions(
    sample: Sample, model: Model, refit: Refit, parts: Floats
) -> tuple[Contribution, ...]:
    names = _listing(model, refit.pipeline)
    # Rounded, so that twin proteins come in the same order in every batch.
    sizes = np.abs(refit.parts[0] if model.task.numeric else parts)
    order = sizes.round(6).argsort(kind="stable")[: -_CONTRIBUTIONS - 1 : -1]
    values = refit.values
    if len(parts) > len(values):
        values = np.append(values, refit.pipeline.clinical.values(sample.metadata))
    return _AS_CONTRIBUTIONS.validate_python(
        [
            {"protein": names.names[i], "gene": names.genes[i], "value": own, "contribution": part}
            for i, own, part in zip(
                order.tolist(), values[order].tolist(), parts[order].tolist(), strict=True
            )
            if part
        ]
    )


def _notes(sample: Sample, refit: Refit, cohort: CohortSummary) -> list[str]:
    task = refit.pipeline.task
    notes = [
        f'the sample has no "{column}": assumed to be {in_words(wanted)}'
        for column, wanted in task.filters.items()
        if column not in sample.metadata
    ]
    if not task.inputs:
        return notes
    notes += [
        f'not matched on "{column}": the sample or the reference has no usable value'
        for column in cohort.missing_covariates
    ]
    notes += [
        f'refitted without "{column}": the sample or the reference has no usable value'
        for column in refit.pipeline.clinical.unknown(sample.metadata)
    ]
    notes += [
        f'matching was widened beyond {", ".join(step.beyond)} for "{step.label}"'
        for step in cohort.widened
    ]
    notes += [
        f'the cohort\'s classes still differ in "{column}"'
        for column, balance in cohort.balance.items()
        if (balance.smd or 0) > _IMBALANCED
    ]
    return notes
