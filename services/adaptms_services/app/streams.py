"""What a transport needs of the store: messages to send, models for workers, and retractions."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import orjson

from adaptms.domain.events import (
    ANNOUNCED,
    AccessChanged,
    Erased,
    Kind,
    Measured,
    Refused,
    Withdrawn,
)
from adaptms.domain.names import fold, unqualified
from adaptms.domain.sample import SampleEvent
from adaptms.domain.types import Value
from adaptms.store.entries import GENESIS
from adaptms.store.store import Store
from adaptms_services.answers.redis import DeadLetter
from adaptms_services.app.audit import Audit

Topic = Literal["results", "events", "dead"]
KINDS: dict[Topic, tuple[Kind, ...]] = {
    "results": (Kind.RESULT,),
    "events": ANNOUNCED,
    "dead": (Kind.REFUSED,),  # those of a task: jobs that were given up
}

_REPLAY_ACTOR = "redis"
# An id in a text that may be no JSON.
_ID = re.compile(r"""(?i)(?:sample_id|subject)\W{0,9}?[:=][\s"']{0,9}([\w.-]{1,500})""")


class Position(NamedTuple):
    """A place in the ledger, by which another course of it can be told."""

    seq: int
    hash: str
    at: str


class Retraction(Value):
    """An act that restoring an older backup must not undo."""

    kind: Literal["withdrawal", "erasure", "revocation"]
    samples: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()  # pseudonyms
    token_sha256: str = ""


class Streams:
    def __init__(self, store: Store, audit: Audit) -> None:
        self._store, self._audit = store, audit

    def seqs(
        self, topic: Topic, after: int, until: int | None = None, limit: int | None = None
    ) -> list[int]:
        """The ledger entries that may be messages of a topic."""
        return self._store.history.seqs(KINDS[topic], after=after, until=until, limit=limit)

    def seq_before_last(self, topic: Topic, count: int) -> int:
        """The entry after which a topic has only so many messages."""
        seqs = self._store.history.seqs(KINDS[topic], limit=count + 1, newest_first=True)
        return max(seqs[count:], default=0)

    def seq_as_of(self, at: str) -> int:
        return self._store.history.seq_as_of(at) if at else 0

    def position(self, seq: int) -> Position:
        """The start, for an entry that there is not."""
        for entry in self._store.history.fetch([seq]):
            return Position(seq, entry.hash, entry.recorded_at)
        return Position(0, GENESIS, "")

    def messages(self, topic: Topic, seqs: Collection[int]) -> Iterator[tuple[int, bytes]]:
        """The JSON of a topic's entries, but for those that have been erased."""
        store = self._store
        if topic == "results":
            yield from store.results.recorded(list(filter(self._stands, seqs)))
            return
        for entry in store.history.fetch(seqs):
            if entry.task and entry.body and self._stands(entry.seq):
                event = entry.event()
                shown = _job_letter(event) if isinstance(event, Refused) else entry.shown()
                yield entry.seq, shown.model_dump_json().encode()

    def epoch(self, stream: str) -> int:
        """The first part of the stream's entry ids."""
        return int(self._store.setting(f"epoch of {stream}") or 1)

    def set_epoch(self, stream: str, epoch: int) -> None:
        self._store.set(f"epoch of {stream}", str(epoch))

    def last_place(self) -> str:
        """Of the last stream entry that was stored."""
        return self._store.samples.stream_place or ""

    def was_stored(self, event: SampleEvent) -> bool:
        """Of an event that was delivered before: false if it was refused."""
        if self._store.samples.is_erased(event.sample_id, event.metadata.get("subject")):
            return False
        if event.measurement is None:
            return True
        events = (entry.event() for entry in self._store.history.of_samples([event.sample_id]))
        return any(isinstance(e, Measured) and e.hash == event.measurement.hash for e in events)

    def artifacts_in_use(self) -> set[str]:
        """The ids of the models and site calibrations that workers will be asked for."""
        tasks = self._store.tasks
        models = [record.model.model_id for record in tasks if record.model]
        offsets = [c.calibration_id for record in tasks for c in record.in_force]
        return {found for found in (*models, *offsets) if found and tasks.artifact_seq(found)}

    def artifact(self, artifact_id: str) -> bytes:
        return self._store.tasks.artifact(artifact_id)

    def is_erased(self, sample_id: str | None, text: str | None = None) -> bool:
        """Whether a sample is erased, or an event's text, readable or not, names one who is."""
        samples = self._store.samples
        if not samples.erased or sample_id in samples.erased or not text:
            return sample_id in samples.erased
        # Under another key, a number is more likely an age than an id.
        quoted = (_unescaped(part).strip() for part in {*text.split('"'), *text.split("'")})
        names = {
            *(name for name in quoted if len(name) <= 500 and not name.isdigit()),
            *_ID.findall(text),
        }
        generic = set() if sample_id else set(map(unqualified, samples.erased))
        return any(name in generic or samples.is_erased(name, name) for name in names)

    def retractions(self) -> set[Retraction]:
        """All that the ledger records."""
        history, hashes, found = self._store.history, {}, set()
        for change in history.events(AccessChanged):
            if change.change == "added":
                hashes[fold(change.name)] = change.sha256
            elif sha256 := hashes.get(fold(change.name)):
                found.add(Retraction(kind="revocation", token_sha256=sha256))
        for out in history.events(Withdrawn):
            found.add(Retraction(kind="withdrawal", samples=out.samples, subjects=out.subjects))
        for gone in history.events(Erased):
            found.add(Retraction(kind="erasure", samples=gone.samples, subjects=gone.subjects))
        return found

    def replay(self, retractions: Iterable[Retraction]) -> list[str]:
        """Do again those that the store has lost by being restored. Says what was done."""
        store, done = self._store, []
        for lost in sorted(set(retractions) - self.retractions(), key=lambda r: r.kind):
            if lost.kind != "revocation":
                if lost not in self.retractions():  # an erasure brings its withdrawal along
                    self._withdraw_again(lost)
                    done.append(f"the {lost.kind} of {len(lost.samples)} sample(s)")
            elif token := store.tokens.with_hash(lost.token_sha256):
                revoked = AccessChanged(change="revoked", name=token.name, role=token.role)
                store.append([revoked], _REPLAY_ACTOR)
                done.append(f'the revocation of the token "{token.name}"')
        return done

    def _withdraw_again(self, lost: Retraction) -> None:
        reason, erase = "done again after a restore", lost.kind == "erasure"
        if known := sorted(self._store.samples.all_metadata().keys() & lost.samples):
            self._audit.withdraw(known, [], reason, _REPLAY_ACTOR, erase=erase)
        if lost not in self.retractions():  # its subjects, and samples that came after the backup
            samples, subjects = lost.samples, lost.subjects
            withdrawn = Withdrawn(samples=samples, subjects=subjects, reason=reason)
            erased = [Erased(samples=samples, subjects=subjects, entries=())] if erase else []
            self._store.append([withdrawn, *erased], _REPLAY_ACTOR)

    def _stands(self, seq: int) -> bool:
        """An entry keeps its content for a moment after its erasure is recorded."""
        return seq not in self._store.samples.erased_seqs


def _job_letter(job: Refused) -> DeadLetter:
    return DeadLetter(kind="job", task=job.task_name, **job.model_dump(exclude={"kind"}))


def _unescaped(text: str) -> str:
    with suppress(orjson.JSONDecodeError):
        return str(orjson.loads(f'"{text}"')) if "\\" in text else text
    return text
