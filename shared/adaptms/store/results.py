"""The results: each sample's first and latest in brief, and any of them whole."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from sys import intern
from typing import NamedTuple, get_args

from adaptms.domain.errors import NotFoundError
from adaptms.domain.events import Erased, Event, Kind, RescoreRequested, ResultIssued
from adaptms.domain.outcome import Status
from adaptms.domain.result import Recorded, rank_of
from adaptms.domain.rules.changes import NEW_MODEL
from adaptms.domain.rules.due import Reported
from adaptms.domain.task import Task
from adaptms.store.briefs import Briefs
from adaptms.store.entries import StoredRow
from adaptms.store.history import History
from adaptms.store.ledger import Ledger
from adaptms.store.loading import Scored
from adaptms.store.samples import Samples
from adaptms.store.whole_results import WholeResults

_STATUSES = {status: status for status in get_args(Status)}  # one text for all
_BY_INDEX = 100  # samples: for more, a pass over the ledger is quicker


class Ranked(NamedTuple):
    """What lists filter and sort a result by."""

    seq: int
    status: Status
    rank: float | None

    @classmethod
    def of(cls, result: ResultIssued) -> "Ranked":
        return cls(result.seq, result.status, rank_of(result.probabilities, result.estimate))


class Results:
    """By task name and sample id."""

    def __init__(
        self, ledger: Ledger, history: History, samples: Samples, whole: WholeResults
    ) -> None:
        self.whole = whole
        self._ledger, self._history, self._samples = ledger, history, samples
        self._briefs = Briefs(ledger)
        self._first: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._latest: defaultdict[str, dict[str, Ranked]] = defaultdict(dict)
        self._latest_seqs: dict[int, None] = {}
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)  # of their statuses
        self._requested: dict[tuple[str, str], int] = {}  # an empty sample id means all
        # By task and sample: the entry of a label, and the result that stood then.
        self._stood: dict[tuple[str, str], tuple[int, ResultIssued]] = {}

    def latest(self, task: str, sample_id: str) -> ResultIssued | None:
        """The last result that a sample was given. An earlier, released one may stand."""
        own = self.ranked(task, sample_id)
        return own and self._briefs.get(own.seq)

    def ranked(self, task: str, sample_id: str) -> Ranked | None:
        """The same, without reading it."""
        return self._latest.get(task, {}).get(sample_id)

    def latest_at(self, seq: int) -> ResultIssued | None:
        """The result in an entry, if its sample has had none since."""
        return self._briefs.get(seq) if seq in self._latest_seqs else None

    def all_latest(self, task: str) -> Iterator[ResultIssued]:
        """The same for every sample, in order of their first."""
        latest = map(self._latest.get(task, {}).get, list(self._first.get(task, {})))
        return filter(None, (self._briefs.read(own.seq) for own in latest if own))

    def counts(self, task: str) -> Counter[str]:
        """How many samples' latest results have each status."""
        return +Counter(dict(self._counts.get(task, {})))

    def first(self, task: str, sample_id: str) -> ResultIssued | None:
        """The earliest result that a sample had."""
        seq = self._first.get(task, {}).get(sample_id)
        return self._briefs.get(seq) if seq else None

    def all_first(self, task: str) -> Iterator[ResultIssued]:
        """The same for every sample, in order of issue."""
        return filter(None, map(self._briefs.read, list(self._first.get(task, {}).values())))

    def stood(self, task: Task, sample_ids: Iterable[str]) -> dict[str, ResultIssued]:
        """Each one's last result from before its label, or else its first. Never a member's."""
        found, asked = {}, {}
        for name in sample_ids:
            first, latest = self.first(task.name, name), self.latest(task.name, name)
            if not (first and latest) or first.member:
                continue
            label = self._samples.set_by(name, task.label)
            if not label or label.seq < first.seq or first.seq == latest.seq:
                found[name] = first
            elif latest.seq < label.seq and not latest.member:
                found[name] = latest
            elif (known := self._stood.get((task.name, name))) and known[0] == label.seq:
                found[name] = known[1]
            else:
                asked[name] = label.seq
        sql = (
            "SELECT max(seq) FROM ledger JOIN (SELECT unnest($1) AS id, unnest($2) AS labelled) "
            "ON sample_id = id AND seq < labelled WHERE kind = 'result' AND task = $3 "
            "AND (body->>'member') = 'false' GROUP BY id"
        )
        rows = self._ledger.query(sql, [*asked], [*asked.values()], task.name) if asked else []
        for entry in self._history.get([seq for (seq,) in rows]):
            if isinstance(result := entry.event(), ResultIssued):
                found[result.sample_id] = result
                self._stood[task.name, result.sample_id] = asked[result.sample_id], result
        return found

    def reported(self, task: Task, sample_id: str, head_seq: int) -> Reported:
        """What the rule for due results needs to know."""
        last = self.latest(task.name, sample_id)
        return Reported(
            last,
            self._samples.metadata_at(last.metadata_seq if last else 0),
            self.latest(task.after.task, sample_id) if task.after else None,
            max(self._requested.get((task.name, asked), 0) for asked in ("", sample_id)),
            head_seq,
        )

    def seqs(
        self,
        sample_ids: Collection[str] | None = None,
        task: str | None = None,
        *,
        superseded: bool = False,
        as_of: str | None = None,
    ) -> list[int]:
        """The ledger entries of the latest results, or of all, in order of issue."""
        if not superseded and as_of is None:
            tasks = [task] if task else list(self._latest)
            if sample_ids is None and tasks == list(self._latest):
                return sorted(self._latest_seqs)  # which are nearly in order
            latest = [self._latest.get(name, {}) for name in tasks]
            if sample_ids is None:
                return sorted(held.seq for own in latest for held in list(own.values()))
            return sorted(held.seq for own in latest for s in sample_ids if (held := own.get(s)))
        if superseded and sample_ids is not None and len(sample_ids) <= _BY_INDEX:
            entries = self._history.of_samples(sample_ids, self._history.seq_as_of(as_of))
            own = (entry for entry in entries if entry.kind == Kind.RESULT and entry.body)
            return [entry.seq for entry in own if task in (None, entry.task)]
        rows = self._ledger.query(
            f"SELECT {'seq' if superseded else 'max(seq)'} FROM ledger WHERE kind = 'result' "
            "AND body IS NOT NULL AND seq <= $1 AND ($2 IS NULL OR task = $2) "
            "AND ($3 OR sample_id IN (SELECT unnest($4))) "
            f"{'' if superseded else 'GROUP BY sample_id, task'} ORDER BY 1",
            self._history.seq_as_of(as_of), task, sample_ids is None, list(sample_ids or [""]),
        )  # fmt: skip
        return [seq for (seq,) in rows]

    def rescored(self, task: str, model_id: str, after: int, until: int) -> list[int]:
        """The entries of the results in a stretch that were issued because a model was new."""
        rows = self._ledger.query(
            "SELECT seq FROM ledger WHERE seq > ? AND seq <= ? AND kind = 'result' AND task = ? "
            "AND (body->>'model_id') = ? AND list_contains(?, body->>'why')",
            after, until, task, model_id, list(NEW_MODEL),
        )  # fmt: skip
        return [seq for (seq,) in rows]

    def seq_of(self, result_id: str) -> int:
        """The ledger entry of one result."""
        if entry := self._ledger.find_result(result_id):
            return entry.seq
        raise NotFoundError(f'no result "{result_id}"')

    def recorded(self, seqs: Collection[int], *, details: bool = True) -> Iterator[Recorded]:
        """Whole results as they were issued, in order. An erased one is left out.

        Without `details`, re-scored ones may lack their proteins and contributions, and are quick.
        """
        return self.whole.read(seqs, details=details)

    def made_with(
        self, artifact_ids: Collection[str], limit: int
    ) -> tuple[int, list[ResultIssued]]:
        """How many results were scored with these models or site calibrations, and the latest."""
        rows = self._ledger.query(
            "SELECT seq FROM ledger WHERE kind = 'result' AND "
            "list_has_any(body->>['model_id', 'calibration_id'], $1) ORDER BY seq",
            ["", *artifact_ids],
        )
        events = (entry.event() for entry in self._history.get([seq for (seq,) in rows[-limit:]]))
        return len(rows), [event for event in events if isinstance(event, ResultIssued)]

    def restore(self, scored: Iterable[Scored]) -> None:
        """For the store, before it folds: the results that there were when it was opened."""
        for task, sample_id, first, latest, status, rank, is_folded in scored:
            self._first[task][sample_id := intern(sample_id)] = first
            self._briefs.want(first)
            if not is_folded:
                self._briefs.want(latest)
                self._follow(task, sample_id, Ranked(latest, _STATUSES[status], rank))

    def hold(self, result: ResultIssued, row: StoredRow) -> None:
        """For the store: a result has been issued."""
        task, sample_id = result.task_name, intern(result.sample_id)
        self._briefs.keep(result, row)
        self._first[task].setdefault(sample_id, result.seq)
        self._follow(task, sample_id, Ranked.of(result))

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event."""
        self.whole.apply(event)
        match event:
            case RescoreRequested():
                self._requested[event.task_name, event.sample_id] = event.seq
            case Erased():
                self._stood = {}
                for task, latest in self._latest.items():
                    for sample_id in latest.keys() & event.samples:
                        self._let_go(task, own := latest.pop(sample_id))
                        self._briefs.drop(own.seq)
                for first in self._first.values():
                    for sample_id in first.keys() & event.samples:
                        self._briefs.drop(first.pop(sample_id))

    def _follow(self, task: str, sample_id: str, latest: Ranked) -> None:
        before = self._latest[task].get(sample_id)
        self._latest_seqs[latest.seq] = None
        self._latest[task][sample_id] = latest
        self._counts[task][latest.status] += 1
        if before:
            self._let_go(task, before)
            if before.seq != self._first[task][sample_id]:
                self._briefs.drop(before.seq)

    def _let_go(self, task: str, latest: Ranked) -> None:
        del self._latest_seqs[latest.seq]
        self._counts[task][latest.status] -= 1
