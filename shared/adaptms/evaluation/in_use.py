"""The validation of a model in use: its held-out scores and, apart from those, live results."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import adaptms
from adaptms.domain.names import category, fold
from adaptms.domain.outcome import Outcome
from adaptms.domain.sample import Sample
from adaptms.domain.task import Task
from adaptms.domain.types import Metadata
from adaptms.evaluation.methods import with_methods
from adaptms.evaluation.repeatability import Repeats, repeatability
from adaptms.evaluation.results import counts_of, design_result, prediction_of
from adaptms.evaluation.run_map import run_map
from adaptms.evaluation.summary import Evaluation, ModelInUse, Plan, Prediction
from adaptms.method.model import Model

_HELD_OUT = (
    "Each run of the model's reference, scored now by the part of the model that was fitted "
    "without its subject. These figures hold only for the reference's own sites."
)
_LIVE = (
    "The result that stood when each label came or, if the label came first, the first result; "
    "always from a model built before the run was stored with its label. A specimen counts once."
)


class LiveResult(NamedTuple):
    sample_id: str
    subject: str
    metadata: Metadata  # as it is now, so with a label that came later
    depth: int
    outcome: Outcome  # without its provenance
    version: int  # of the model that gave it
    features: int  # on that model's list


def validate(
    model: Model,
    version: int,
    plan: Plan,
    *,
    members: Sequence[Sample],
    live: Sequence[LiveResult],
    mapped: Sequence[Sample],
    repeats: Repeats,
    score: Callable[[Sequence[Sample]], Sequence[Outcome]],
) -> Evaluation:
    """`members` are the reference as it was learnt, and `mapped` some other labelled runs."""
    task = model.task
    plan.check(task)
    labelled = [one for one in live if task.class_of(one.metadata) is not None]
    own = [
        prediction_of(task, plan, s.metadata, outcome, sample_id=s.id, subject=s.subject)
        for s, outcome in zip(members, score(members), strict=True)
    ]
    designs = {
        "held_out": design_result(
            task, plan, {task.method: own}, title="Held-out scores", description=_HELD_OUT
        )
    }
    notes, external = list(model.notes), {}
    if labelled:
        designs["live"] = design_result(
            task,
            plan,
            {task.method: [_prediction(task, plan, one) for one in labelled]},
            title="Live results",
            description=_LIVE,
            notes=_live_notes(labelled, members, version),
        )
        runs = [(one.subject, one.metadata, one.depth) for one in labelled]
        external["live"] = counts_of(task, plan, runs, len(live))
    else:
        notes.append("No live result has its label yet: there are only held-out scores.")
    runs = [(s.subject, s.metadata, s.measurement.depth) for s in members]
    return with_methods(
        Evaluation(
            notice=adaptms.NOTICE,
            version=adaptms.__version__,
            task=task,
            plan=plan,
            model=ModelInUse(id=model.id, version=version, current=model.summary().knows_sites),
            reference=counts_of(task, plan, runs, len(members)),
            external=external,
            notes=notes,
            main_design="held_out",
            designs=designs,
            repeatability=repeatability(repeats, model, score),
            run_map=run_map({"reference": members, "live": mapped}, task, fold(plan.site_column)),
        )
    )


def _prediction(task: Task, plan: Plan, one: LiveResult) -> Prediction:
    """An earlier version may have spelt the classes otherwise."""
    spelt, outcome = {category(name): name for name in task.classes}, one.outcome
    given, missing = outcome.probabilities, round(one.features * (outcome.quality.missing or 0))
    return prediction_of(
        task,
        plan,
        one.metadata,
        outcome,
        sample_id=one.sample_id,
        subject=one.subject,
        split=f"version {one.version}",
        call=outcome.call and spelt[category(outcome.call)],
        probabilities=given and {spelt[category(name)]: p for name, p in given.items()},
        features_used=one.features - missing,
        features_missing=missing,
    )


def _live_notes(live: Sequence[LiveResult], members: Sequence[Sample], version: int) -> list[str]:
    notes, names = [], {member.id for member in members}
    if other := sum(one.version != version for one in live):
        notes.append(
            f"{other} of these {len(live)} results came from other versions than {version}: "
            "they measure the task as it was run, not this version alone."
        )
    if both := sum(one.sample_id in names for one in live):
        notes.append(
            f"{both} of these runs have since joined the reference, so the live results and the "
            "held-out scores are not independent evidence."
        )
    return notes
