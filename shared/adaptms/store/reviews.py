"""Changed calls: each sample's result against the one that a person last had."""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

from adaptms.domain.events import (
    CallChanged,
    ChangeAcknowledged,
    Described,
    Erased,
    Event,
    ResultIssued,
    Signed,
)
from adaptms.domain.result import Why
from adaptms.domain.rules.changes import Said, call_changed
from adaptms.store.results import Results
from adaptms.store.samples import Samples
from adaptms.store.tasks import Tasks

_Key = tuple[str, str]  # task and sample


class Changed(NamedTuple):
    """A call before and after. `seq` is the `call_changed` entry that stands for it."""

    seq: int
    task: str
    sample_id: str
    before: Said
    after: Said
    why: Why
    since: int  # the first such entry that it covers


class Reviews:
    """It needs only the first and the latest of a sample's results, as the store loads them."""

    def __init__(self, samples: Samples, tasks: Tasks, results: Results) -> None:
        self._samples, self._tasks, self._results = samples, tasks, results
        self._undiagnosed: Callable[[], list[Changed]] | None = None  # until an event bears on it
        self._changes: dict[int, Changed] = {}
        self._changing: set[str] = set()  # the ids of their results
        self._acknowledged: dict[int, Changed] = {}
        self._signed_for: dict[_Key, Said] = {}  # released, or acknowledged since
        self._unseen: dict[_Key, Changed] = {}  # the latest change, from what a person last had
        self._open: set[_Key] = set()  # of those, where the latest result may still differ

    def baseline(self, task: str, sample_id: str) -> Said | None:
        """The call that an unreviewed change started from."""
        return found.before if (found := self._unseen.get((task, sample_id))) else None

    def changed_a_call(self, result_id: str) -> bool:
        return result_id in self._changing

    def change(self, seq: int) -> Changed | None:
        return self._changes.get(seq)

    def open(self, among: Callable[[Changed], bool] = bool) -> list[Changed]:
        """One for each sample and task whose latest result differs from what a person last had."""
        unseen = filter(among, filter(None, map(self._unseen.get, list(self._open))))
        found = ((own, self._results.latest(own.task, own.sample_id)) for own in unseen)
        return [
            change._replace(after=Said.of(now))
            for change, now in found
            if now and call_changed(change.before, now)
        ]

    def undiagnosed(self) -> list[Changed]:
        """Of those, where the task still asks and none of the subject's samples has the answer."""
        self._undiagnosed = found = self._undiagnosed or cache(
            lambda: self.open(self._is_undiagnosed)
        )
        return found()

    def acknowledged(self) -> list[Changed]:
        return list(self._acknowledged.values())

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event, after the results have."""
        key = (event.task_name, event.sample_id)
        was_open = key in self._open
        match event:
            case ResultIssued() if key in self._unseen:
                self._compare(key, event)
            case CallChanged():
                self._change(key, event)
            case ChangeAcknowledged() if seen := self._changes.get(event.change_seq):
                self._acknowledge(key, seen)
            case Signed():
                self._signed_for[key] = Said.of(event)
                self._close(key)
            case Erased():
                self._erase(set(event.samples))
        if self._undiagnosed and (was_open or self._bears_on_open(event)):
            self._undiagnosed = None

    def _is_undiagnosed(self, changed: Changed) -> bool:
        record, about = self._tasks.ever()[changed.task], self._samples.metadata
        task = (record.model or record).task
        if record.removed or task.class_of(about(changed.sample_id)) is not None:
            return False
        return all(task.class_of(about(s)) is None for s in self._same_subject(changed.sample_id))

    def _same_subject(self, sample_id: str) -> list[str]:
        subject = self._samples.metadata(sample_id).get("subject")
        return self._samples.of_subject(subject) if subject else [sample_id]

    def _bears_on_open(self, event: Event) -> bool:
        """Nearly all that does not is a new sample, and its results."""
        if not isinstance(event, Described):
            return not event.sample_id or (event.task_name, event.sample_id) in self._open
        theirs = product(self._tasks.ever(), self._same_subject(event.sample_id))
        return self._samples.was_described_again(event.sample_id) or not self._open.isdisjoint(
            theirs
        )

    def _change(self, key: _Key, event: CallChanged) -> None:
        before = Said(event.previous_status, event.previous_call, event.previous_estimate)
        change = Changed(event.seq, *key, before, Said.of(event), event.why, event.seq)
        self._changes[event.seq] = change
        self._changing.add(event.result_id)
        unseen = self._unseen.get(key)
        if key in self._signed_for:
            since = unseen.since if unseen else event.seq
            change = change._replace(before=self._signed_for[key], since=since)
        elif event.needs_release and (first := self._results.first(*key)) and first.needs_release:
            return  # none of its results has been more than preliminary
        elif unseen and call_changed(unseen.before, before):
            change = change._replace(before=unseen.before, since=unseen.since)
        self._unseen[key] = change
        self._compare(key, event)

    def _acknowledge(self, key: _Key, seen: Changed) -> None:
        self._acknowledged[seen.seq] = seen
        unseen = self._unseen.get(key)
        if unseen is None or seen.seq < unseen.since:
            return None
        if key in self._signed_for:
            self._signed_for[key] = seen.after
        if seen.seq == unseen.seq:
            return self._close(key)
        self._unseen[key] = unseen._replace(before=seen.after, since=seen.seq)
        return self._open.add(key)

    def _compare(self, key: _Key, latest: ResultIssued | CallChanged) -> None:
        if call_changed(self._unseen[key].before, latest):
            self._open.add(key)
        else:
            self._open.discard(key)

    def _close(self, key: _Key) -> None:
        self._open.discard(key)
        self._unseen.pop(key, None)

    def _erase(self, gone: set[str]) -> None:
        for change in [c for c in self._changes.values() if c.sample_id in gone]:
            del self._changes[change.seq]
            self._acknowledged.pop(change.seq, None)
            self._close((change.task, change.sample_id))
        self._signed_for = {k: said for k, said in self._signed_for.items() if k[1] not in gone}
