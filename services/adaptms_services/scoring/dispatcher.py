"""The hub's side of scoring: hand out due jobs, new samples first, and record each result once."""

import secrets
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence

from adaptms.domain import events
from adaptms.domain.outcome import NoCall, ReasonCode
from adaptms.domain.records import ModelRecord, TaskRecord
from adaptms.domain.rules.due import Job
from adaptms.domain.sample import Sample
from adaptms.store.references import to_score
from adaptms.store.store import Store, Transaction
from adaptms.store.twin_search import record_twins
from adaptms_services.answers.service import Backlog
from adaptms_services.scoring.jobs import jobs_of, request_for
from adaptms_services.scoring.messages import Batch, Scored
from adaptms_services.scoring.results import record_result
from adaptms_services.scoring.worker import failure, software

ACTOR = "scoring"
MAX_TRIES = 5  # workers lost while holding a sample's job, before it is given up

_MAX_SAMPLES = 256
_MAX_LOOKED_AT = 512  # samples, while the store is held
_PAUSE_SECONDS = 0.001  # between such looks, to let others have it
_BATCH_SECONDS = 0.1  # long enough to pay for a commit, short enough for workers to share a load
_SLICE_SECONDS = 0.003  # of re-scoring at a time, while new samples are coming in
_QUIET_SECONDS = 2.0  # since the last new sample, before re-scoring takes full batches
_GUESS_SECONDS = 0.02  # a job's cost, until its task has been timed
_OVERHEAD_SECONDS = 0.0002  # per job, outside the worker

_Items = list[tuple[Job, Sample | None]]

_AFFECT_A_SAMPLE = (events.Measured, events.Described, events.RescoreRequested)
_AFFECT_ALL = (
    events.Activation,
    events.Blocked,  # which ends the wait of a cohort that was searched again
    events.Rejected,
    events.RefreshFailed,
    events.TaskDefined,
    events.SiteCalibrated,
    events.RescoreRequested,
    events.Withdrawn,
)


class Dispatcher:
    """Any number of threads may `take` a batch; each must `finish` it or give it back.

    One that `yields_to_new_samples` re-scores in thin slices while they are coming in.
    """

    def __init__(self, store: Store, *, yields_to_new_samples: bool) -> None:
        self._store, self._yields = store, yields_to_new_samples
        self._changed = threading.Condition()  # taken before the store, never after
        # Samples that may have a job due.
        self._new: OrderedDict[str, None] = OrderedDict()
        self._background: OrderedDict[str, None] = OrderedDict()
        self._revised: set[str] = set()  # they wait for the end of their delivery
        self._batches: dict[str, _Items] = {}
        self._out: set[str] = set()  # samples in those batches
        self._tries: Counter[str] = Counter()
        self._seconds: dict[str, float] = {}  # per job, by task
        self._last_arrival = 0.0
        self.closed = False
        self._check_all()

    def backlog(self) -> Backlog:
        return Backlog(
            new=len(self._new),
            rescoring=len(self._background) + len(self._revised),
            out=len(self._out),
        )

    def take(self, timeout: float) -> Batch | None:
        """The next batch, or None if nothing falls due in time."""
        deadline = time.monotonic() + timeout
        with self._changed:
            while not (jobs := [] if self.closed else self._next_jobs()):
                if not self.closed and (self._new or self._background):
                    self._changed.wait(_PAUSE_SECONDS)
                    continue
                left = deadline - time.monotonic()
                if self.closed or left <= 0:
                    return None
                self._changed.wait(min(left, _BATCH_SECONDS) if self._revised else left)
            batch_id = secrets.token_hex(8)
            self._batches[batch_id] = [(job, None) for job in jobs]
            self._out.update(job.sample.sample_id for job in jobs)
        try:
            loaded = self._store.samples.measurements([job.sample.measurement for job in jobs])
        except Exception:
            self.release(batch_id)
            raise
        with self._changed:
            self._batches[batch_id] = items = [
                (job, to_score(self._store, job.sample, found, job.model) if found else None)
                for job in jobs
                for found in [loaded.get(job.sample.measurement.seq)]  # None: erased meanwhile
            ]
        requests = [
            request_for(sample, job.model, job.calibration_id)
            for job, sample in items
            if sample and not job.excluded
        ]
        return Batch(batch_id, requests)

    def finish(self, answers: Iterable[Scored]) -> None:
        """Record workers' answers. One for a batch that is no longer out is a duplicate."""
        with self._changed:
            taken = ((answer, self._batches.pop(answer.batch_id, None)) for answer in answers)
            mine = [(answer, items) for answer, items in taken if items]
        try:
            with self._store.transaction(ACTOR) as transaction:
                for answer, items in mine:
                    self._record(answer, items, transaction)
            with self._changed:
                for event, _ in transaction.events if self._tries else ():
                    self._tries.pop(event.sample_id, None)
        finally:
            # Recorded or not, each sample is looked at again: something may have changed.
            for _, items in mine:
                self._take_back(items)

    def release(self, batch_id: str) -> None:
        """Take a batch back unanswered, through no fault of its samples."""
        with self._changed:
            self._take_back(self._batches.pop(batch_id, []))

    def lost(self, batch_id: str, reason: str) -> None:
        """Take a batch back from a worker that died. A sample that keeps killing them gives up."""
        with self._changed:
            items = self._batches.get(batch_id, [])
            samples = {job.sample.sample_id for job, _ in items}
            self._tries.update(samples)
            if len(samples) == 1 and self._tries[min(samples)] >= MAX_TRIES:
                outcomes = [failure(f"{reason}, {MAX_TRIES} times") for _ in items]
                given_up = Scored(
                    batch_id=batch_id, outcomes=outcomes, seconds={}, software=software()
                )
                self.finish([given_up])
            self.release(batch_id)

    def wait(self, sample_ids: Iterable[str] | None = None, timeout: float | None = None) -> bool:
        """Until these samples, which go first, have every result that is due; or all samples."""
        with self._changed:
            if sample_ids is None:
                self._changed.wait_for(lambda: self.closed or not self.backlog().total, timeout)
                return not self.backlog().total
            left = list(sample_ids)
            for sample_id in left:
                if sample_id in self._background:
                    self._hurry(sample_id)

            def settled() -> bool:
                queues = (self._new, self._background, self._revised, self._out)
                while left and not any(left[-1] in queue for queue in queues):
                    left.pop()
                return not left or self.closed

            self._changed.wait_for(settled, timeout)
            return not left

    def close(self) -> None:
        """Hand out nothing more. What is left is found again at the next start."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def notice(self, recorded: Sequence[events.Event]) -> None:
        """The store's listener: look again at the samples that these events could make due."""
        samples = self._store.samples
        with self._changed:
            for event in recorded:
                if isinstance(event, _AFFECT_A_SAMPLE) and samples.get(event.sample_id):
                    self._hurry(event.sample_id)
                    self._last_arrival = time.monotonic()
                elif isinstance(event, events.TwinsFound):
                    for twin in (event.sample_id, event.twin):
                        self._hurry(twin)
            if any(isinstance(e, _AFFECT_ALL) and not e.sample_id for e in recorded):
                self._check_all()
            self._changed.notify_all()

    def _take_back(self, items: _Items) -> None:
        with self._changed:
            models = self._store.tasks.scoring()
            for job, _ in reversed(items):
                if (sample_id := job.sample.sample_id) in self._out:
                    self._out.remove(sample_id)
                    if self._jobs_of(sample_id, models):
                        rescored = job.cause.seq > job.sample.measurement.seq
                        queue = self._background if rescored else self._new
                        queue[sample_id] = None
                        queue.move_to_end(sample_id, last=False)
            self._changed.notify_all()

    def _hurry(self, sample_id: str) -> None:
        self._background.pop(sample_id, None)
        self._new[sample_id] = None

    def _check_all(self) -> None:
        # Newest first: after a restart, those are the ones without a result.
        stored = reversed(self._store.samples.ids())
        self._background = OrderedDict.fromkeys(s for s in stored if s not in self._new)

    def _jobs_of(self, sample_id: str, models: list[tuple[TaskRecord, ModelRecord]]) -> list[Job]:
        jobs = [] if sample_id in self._out else jobs_of(self._store, sample_id, models)
        if self._store.is_loading and any(job.cause.why == "new_measurement" for job in jobs):
            self._revised.add(sample_id)
            return []
        # A task that runs on another's call waits for the call.
        pending = {job.model.task.name for job in jobs}
        return [j for j in jobs if not (j.model.task.after and j.model.task.after.task in pending)]

    def _next_jobs(self) -> list[Job]:
        while self._revised and not self._store.is_loading:
            self._hurry(self._revised.pop())
        if not (self._new or self._background):
            return []
        if self._store.tasks.scoring():
            record_twins(self._store)
        busy = self._yields and time.monotonic() - self._last_arrival < _QUIET_SECONDS
        with self._store.steady():
            jobs = self._fill(self._new, _BATCH_SECONDS)
            if not (jobs or self._new):
                jobs = self._fill(self._background, _SLICE_SECONDS if busy else _BATCH_SECONDS)
        self._changed.notify_all()  # samples with nothing due have left the queues
        return jobs

    def _fill(self, queue: OrderedDict[str, None], seconds: float) -> list[Job]:
        models, samples = self._store.tasks.scoring(), 0
        jobs: list[Job] = []
        for _ in range(min(len(queue), _MAX_LOOKED_AT)):
            if seconds <= 0 or samples >= _MAX_SAMPLES:
                break
            sample_id = next(iter(queue))
            # Losing a worker once is bad luck; from then on a sample goes alone, to find the cause.
            suspect = self._tries[sample_id] > 1
            if suspect and jobs:
                break
            del queue[sample_id]
            if found := self._jobs_of(sample_id, models):
                jobs += found
                samples += _MAX_SAMPLES if suspect else 1
                seconds -= sum(self._seconds.get(j.model.task.name, _GUESS_SECONDS) for j in found)
        return jobs

    def _record(self, answer: Scored, items: _Items, transaction: Transaction) -> None:
        store, outcomes, at = self._store, iter(answer.outcomes), self._store.now()
        models = {job.model.model_id: job.model for job, _ in items}
        barred = {key for key, model in models.items() if store.tasks.uses_withdrawn(model)}
        for model_id, seconds in answer.seconds.items():
            self._seconds[models[model_id].task.name] = seconds + _OVERHEAD_SECONDS
        for job, sample in items:
            if sample is None:
                continue
            retraction = job.excluded and NoCall(ReasonCode.NOT_APPLICABLE, job.excluded).outcome()
            outcome = retraction or next(outcomes)
            if job.model.model_id not in barred and store.samples.get(job.sample.sample_id):
                record_result(store, transaction, job, sample, outcome, answer.software, at)
