"""The store: events go in through a transaction, and typed queries give what they add up to."""

import logging
import secrets
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from adaptms.domain.errors import StoreError
from adaptms.domain.events import (
    ArtifactStored,
    EntriesLost,
    Erased,
    Event,
    Kind,
    ResultIssued,
    Signed,
    StateChanged,
    kinds_of,
)
from adaptms.domain.kept import Description, Revision
from adaptms.domain.ledger import Head
from adaptms.domain.query import QueryAnswer
from adaptms.domain.result import Result
from adaptms.domain.sample import Measurement
from adaptms.store.conflicts import Conflicts
from adaptms.store.entries import Draft, StoredRow, damage, event_of
from adaptms.store.history import History
from adaptms.store.home import is_read_only, own
from adaptms.store.ledger import Ledger
from adaptms.store.listing import Listing
from adaptms.store.loading import scored_samples, to_fold
from adaptms.store.qc import Qc
from adaptms.store.releases import Releases
from adaptms.store.remainders import remainder_of
from adaptms.store.results import Results
from adaptms.store.reviews import Reviews
from adaptms.store.samples import Samples
from adaptms.store.schema import Mode
from adaptms.store.shelf import Shelf
from adaptms.store.surveys import Surveys
from adaptms.store.tasks import Tasks
from adaptms.store.tokens import Tokens
from adaptms.store.twins import Twins
from adaptms.store.whole_results import WholeResults

log = logging.getLogger(__name__)

_NO_NEWS_FOR_A_REFRESH = (
    Kind.RESULT,
    Kind.RESULT_KEPT,
    Kind.CALL_CHANGED,
    Kind.REFRESH_FAILED,
    *kinds_of(StateChanged),
)

EXAMINED = "examined_for_twins"  # a setting: up to which entry

Listener = Callable[[Sequence[Event]], None]


class _Part(Protocol):
    def apply(self, event: Event) -> None: ...


class Transaction:
    """Events that are recorded together, or not at all. Meanwhile, nothing else is."""

    def __init__(self, store: "Store") -> None:
        self._store = store
        self.events: list[tuple[Event, bytes | Measurement | None]] = []
        self.genes: dict[int, Mapping[str, str]] = {}  # by identity: a file's samples share theirs
        self.issued: dict[int, bytes] = {}  # whole results, by entry

    @property
    def next_seq(self) -> int:
        """The number that the next event will have, if no measurement is among them."""
        return self._store.head.seq + len(self.events) + 1

    def add(self, event: Event, payload: bytes | Measurement | None = None) -> None:
        self.events.append((event, payload))

    def issue(self, issued: ResultIssued, result: Result, *, derived: bool) -> None:
        """Add a result. If `derived`, its outcome is rounded, and its details are not stored."""
        self.issued[result.seq] = json = result.model_dump_json().encode()
        if derived:
            self.add(issued.model_copy(update={"remainder": remainder_of(result)}))
        else:
            self.add(issued, self._store.results.whole.payload(issued, json))

    def keep_whole(self, result_seqs: Collection[int]) -> None:
        """Store the details of those that are derived, so that they outlast models and upgrades."""
        self.events += self._store.results.whole.to_keep(result_seqs)

    def name_genes(self, genes: Mapping[str, str]) -> None:
        """Give gene names to those of the added measurements' proteins that have none."""
        self.genes[id(genes)] = genes

    def keep(self, artifact_id: str, content: bytes, task: str) -> None:
        """Add a model or a site calibration, unless the same one is kept already."""
        if self._store.tasks.artifact_seq(artifact_id) is None:
            self.add(ArtifactStored(artifact_id=artifact_id, task_name=task), content)


class Store:
    """One process's hold on a home. Safe to share between threads."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.changed_seq = 0  # the last entry that could make a refresh due
        self.losses: tuple[EntriesLost, ...] = ()
        self._writing = threading.Lock()
        self._listeners: tuple[Listener, ...] = ()
        self._loads: set[object] = set()
        with ExitStack() as opened:
            if not (read_only := is_read_only(home)):
                opened.callback(own(home).release)
            self._ledger = Ledger(home, read_only=read_only)
            opened.callback(self._ledger.close)
            self.id = self._random_setting("id")
            self.history = History(self._ledger)
            self.samples = Samples(self.history, bytes.fromhex(self._random_setting("secret")))
            self.tasks = Tasks(self.history, self.samples)
            self.shelf = Shelf(home, self.tasks.artifact, self.tasks.in_use)
            self.conflicts = Conflicts(self.history, self.samples)
            self.twins = Twins(self.samples, self.tasks, int(self.setting(EXAMINED) or 0))
            whole = WholeResults(self.history, self.samples, self.tasks, self.shelf, self.id)
            self.results = Results(self._ledger, self.history, self.samples, whole)
            self.qc = Qc(self.samples)
            self.releases = Releases(self.samples, self.results, holds=(self.qc, self.twins))
            self.reviews = Reviews(self.samples, self.tasks, self.results)
            self.listing = Listing(self.samples, self.tasks, self.releases)
            opened.callback(self.listing.close)
            self.tokens = Tokens()
            self.surveys = Surveys(self.samples)
            opened.callback(self.surveys.close)
            self._parts: tuple[_Part, ...] = (
                *(self.samples, self.conflicts, self.twins, self.tasks, self.results, self.qc),
                *(self.releases, self.reviews, self.listing, self.tokens, self.surveys),
            )
            self._load()
            self._recover()
            opened.callback(self._note_examined)
            self._opened = opened.pop_all()

    def close(self) -> None:
        """Let another process have the home."""
        self._opened.close()

    @property
    def read_only(self) -> bool:
        return self._ledger.read_only

    @property
    def head(self) -> Head:
        """The last entry whose effect the queries show."""
        return self._head

    @contextmanager
    def transaction(self, actor: str) -> Iterator[Transaction]:
        """What is read inside stays true until what is added is on disk. They do not nest."""
        with self._writing:
            yield (transaction := Transaction(self))
            recorded = self._commit(transaction, actor)
        for listener in self._listeners if recorded else ():
            listener(recorded)

    def steady(self) -> AbstractContextManager[object]:
        """For several queries that must agree: no transaction is seen in part."""
        return self.transaction("")

    def append(self, events: Iterable[Event], actor: str) -> None:
        """Record events that depend on nothing that could change meanwhile."""
        with self.transaction(actor) as transaction:
            for event in events:
                transaction.add(event)

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """Have each transaction's events told, on its thread, once it has let go of the store."""
        with self._writing:
            self._listeners += (listener,)
        try:
            yield
        finally:
            with self._writing:
                self._listeners = tuple(own for own in self._listeners if own is not listener)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Marks a delivery that takes many commits, so that no first model is built on a part."""
        self._loads.add(token := object())
        try:
            yield
        finally:
            self._loads.remove(token)

    @property
    def is_loading(self) -> bool:
        """Whether such a delivery is under way."""
        return bool(self._loads)

    def setting(self, name: str) -> str | None:
        """A value that is no fact about samples or models, and so is outside the chain."""
        return self._ledger.setting(name)

    def set(self, name: str, value: str) -> None:
        """Keep a setting."""
        self._ledger.set(name, value)

    def copy(self, target: Path, mode: Mode = Mode.PORTABLE) -> None:
        """Write a consistent copy to a new file while writing goes on."""
        self._ledger.copy(target, mode)

    def warnings(self) -> list[str]:
        """What an admin has to see to, though the store works."""
        pending = "erased data is hidden, but still on the disk: free some space and restart"
        losses = [loss.advice for loss in self._unaccepted_losses()]
        return [*losses, pending] if self._ledger.purge_pending else losses

    def problem(self) -> str | None:
        """Why nothing can be recorded."""
        return self._ledger.problem()

    def now(self) -> str:
        """The ledger's time, which never runs back."""
        return self._ledger.now()

    def query(self, text: str) -> QueryAnswer:
        """A person's SELECT from the documented views."""
        return self._ledger.user_query(text)

    def purge(self) -> None:
        """Make sure that what the ledger says is erased is gone from the disk."""
        with self._writing:
            seqs = self.samples.erased_seqs
            left = (entry.body is not None for entry in self.history.get(seqs))
            try:
                if self._ledger.purge_pending or any(left):
                    self._ledger.purge(sorted(seqs))
            finally:
                if not self.read_only:
                    self.shelf.tidy()

    def _note_examined(self) -> None:
        with suppress(StoreError):  # then they are examined again
            if self.twins.examined_seq != int(self.setting(EXAMINED) or 0):
                self.set(EXAMINED, str(self.twins.examined_seq))

    def _unaccepted_losses(self) -> list[EntriesLost]:
        accepted = {(loss.first, loss.last) for loss in self.losses if loss.accepted}
        return [loss for loss in self.losses if (loss.first, loss.last) not in accepted]

    def _recover(self) -> None:
        """Record a loss, and finish an erasure that was cut short, if the disk has room."""
        if (lost := self._ledger.lost) and not self._ledger.read_only:
            self.append([EntriesLost(first=lost[0], last=lost[-1])], "store")
        for loss in self._unaccepted_losses():
            log.error("%s: %s.", self.home, loss.advice)
        try:
            self.purge()
        except StoreError as error:
            log.error("Erased data is hidden, but on the disk until a later start: %s", error)

    def _commit(self, transaction: Transaction, actor: str) -> list[Event]:
        if any(isinstance(event, Erased) for event, _ in transaction.events):
            self._ledger.check_room_to_purge()
        vocabulary = self.samples.vocabulary
        measured = [found for _, found in transaction.events if isinstance(found, Measurement)]
        if measured and (new := vocabulary.missing(measured, transaction.genes.values())):
            self._record([(new, None)], actor)
        encoded = [
            (event, vocabulary.encode(payload) if isinstance(payload, Measurement) else payload)
            for event, payload in transaction.events
        ]
        recorded = self._record(encoded, actor) if encoded else []
        self.results.whole.remember(transaction.issued)
        return recorded

    def _record(self, events: Sequence[tuple[Event, bytes | None]], actor: str) -> list[Event]:
        drafts = [
            Draft(e.kind.value, e.body(), e.sample_id or None, e.task_name or None, payload)
            for e, payload in events
        ]
        entries = self._ledger.append(drafts, actor)
        self.history.keep(entries)
        recorded = [
            event.model_copy(update={"seq": entry.seq, "at": entry.recorded_at, "actor": actor})
            for (event, _), entry in zip(events, entries, strict=True)
        ]
        for event, entry in zip(recorded, entries, strict=True):
            self._fold_sample(row := entry.row())
            self._apply(event, row)
        self._head = self._ledger.head
        return recorded

    def _fold_sample(self, row: StoredRow) -> bool:
        """Whether it is a measurement or metadata. Of those, only these parts keep anything."""
        seq, at, actor, kind, sample_id, _, body = row
        if kind == "measurement":
            self.samples.measure(revision := Revision.read(seq, at, actor, sample_id or "", body))
            self.twins.measure(revision)
        elif kind == "metadata":
            self.samples.describe(known := Description.read(seq, at, actor, sample_id or "", body))
            self.twins.describe(known)
            self.releases.reconsider(known.sample_id)
        else:
            return False
        self.qc.reconsider(sample_id or "")
        self.changed_seq = seq
        return True

    def _apply(self, event: Event, row: StoredRow) -> None:
        if isinstance(event, ResultIssued):
            self.results.hold(event, row)
        for part in self._parts:
            part.apply(event)
        if isinstance(event, EntriesLost):
            self.losses += (event,)
        if event.kind not in _NO_NEWS_FOR_A_REFRESH:
            self.changed_seq = event.seq

    def _load(self) -> None:
        self.results.restore(scored := scored_samples(self._ledger))
        try:
            for row in to_fold(self._ledger, scored, self.history.seqs_of(Signed)):
                if not self._fold_sample(row):
                    self._apply(event_of(row), row)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise StoreError(damage(row, error)) from error
        self._head = self._ledger.head

    def _random_setting(self, name: str) -> str:
        if (value := self.setting(name)) is None:
            self.set(name, value := secrets.token_hex(16))
        return value
