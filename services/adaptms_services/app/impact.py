"""Which calls a change would alter: samples are scored as they would be, and nothing is kept."""

from collections import Counter
from collections.abc import Iterator, Sequence

from adaptms.domain.change import CHANGES
from adaptms.domain.events import Event
from adaptms.domain.outcome import NoCall, Outcome, ReasonCode
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.rules.changes import call_changed, change_between
from adaptms.domain.rules.due import calibration_for, exclusion
from adaptms.domain.rules.proposals import differences, view_of
from adaptms.store.references import to_score
from adaptms.store.store import Store
from adaptms_services.answers.control import Call, CallChange, Impact
from adaptms_services.scoring.jobs import request_for
from adaptms_services.scoring.messages import Batch
from adaptms_services.scoring.worker import Scorer

_MOST = 5000  # samples: a person is waiting
_LOADED = 256  # at a time
_ORDER = (*CHANGES, "newly_called")


def impact(store: Store, scorer: Scorer, record: TaskRecord, change: Event) -> Impact:
    """Each sample's latest result, against the one that it would have after `change`."""
    after = record.after(change)
    old, new = record.model, after.model
    samples = [
        sample
        for sample in (store.samples if new else ())
        if new is not old or calibration_for(record, sample) != calibration_for(after, sample)
    ]
    compared = samples[-_MOST:]
    scored = _outcomes(store, scorer, after, new, compared) if new else ()
    found = (_call_change(store, record.name, *pair) for pair in scored)
    calls = sorted(filter(None, found), key=lambda call: _ORDER.index(call.change))
    features = new.summary.features if new and new is not old else ()
    had = [feature.protein for feature in old.summary.features] if old and features else []
    has = [feature.protein for feature in features]
    return Impact(
        task=record.name,
        view=view_of(record),
        samples=len(samples),
        compared=len(compared),
        counts=Counter(call.change for call in calls),
        calls=calls,
        definition=differences(old.task, new.task) if old and new else [],
        features=features,
        features_added=sorted(set(has) - set(had)) if old else [],
        features_removed=sorted(set(had) - set(has)),
    )


def _outcomes(
    store: Store,
    scorer: Scorer,
    record: TaskRecord,
    model: ModelRecord,
    samples: Sequence[Snapshot],
) -> Iterator[tuple[Snapshot, Outcome]]:
    wanted = []
    for sample in samples:
        parent = store.results.reported(model.task, sample.sample_id, 0).parent
        if excluded := exclusion(model.task, sample, parent):
            yield sample, NoCall(ReasonCode.NOT_APPLICABLE, excluded).outcome()
        else:
            wanted.append(sample)
    for start in range(0, len(wanted), _LOADED):
        some = wanted[start : start + _LOADED]
        loaded = store.samples.measurements([sample.measurement for sample in some])
        some = [sample for sample in some if sample.measurement.seq in loaded]
        requests = [
            request_for(
                to_score(store, sample, loaded[sample.measurement.seq], model),
                model,
                calibration_for(record, sample),
            )
            for sample in some
        ]
        yield from zip(some, scorer.run(Batch("preview", requests)).outcomes, strict=True)


def _call_change(store: Store, task: str, sample: Snapshot, outcome: Outcome) -> CallChange | None:
    before = store.results.latest(task, sample.sample_id)
    changed = before is not None and call_changed(before, outcome)
    if not changed and (outcome.status != "called" or (before and before.status == "called")):
        return None
    flagged = before.quality.contaminated if before else ()
    return CallChange(
        sample_id=sample.sample_id,
        change=change_between(before, outcome) if before and changed else "newly_called",
        before=Call(**vars(before), contaminated=flagged) if before else None,
        after=Call(**vars(outcome), contaminated=flagged),
        released=store.releases.released(task, sample.sample_id) is not None,
    )
