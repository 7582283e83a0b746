"""The tasks, and the models and site calibrations that were made for them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, reduce

import orjson

from adaptms.domain.errors import NotFoundError
from adaptms.domain.events import (
    ArtifactStored,
    ChangeProposed,
    Erased,
    Event,
    LabelDoubted,
    SiteCalibrated,
    TaskDefined,
    Withdrawn,
)
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.standing import origin_of
from adaptms.store.history import History
from adaptms.store.model_bytes import ModelBytes
from adaptms.store.samples import Samples


def encode_members(members: Sequence[Snapshot]) -> bytes:
    """The payload of a model's entry."""
    rows = ((m.measurement.seq, m.metadata_seq, m.person) for m in members)
    return orjson.dumps([row if row[2] else row[:2] for row in rows])


class Tasks:
    """A record is a task at one moment: after an append, ask again."""

    def __init__(self, history: History, samples: Samples) -> None:
        self._history, self._samples = history, samples
        self._records: dict[str, TaskRecord] = {}
        self._artifacts: dict[str, int] = {}  # model or calibration id -> its entry
        self.model_bytes = ModelBytes(history, samples.vocabulary)
        self._members = lru_cache(maxsize=64)(self._read_members)

    def __iter__(self) -> Iterator[TaskRecord]:
        """The tasks that have not been removed."""
        return (record for record in self.ever().values() if not record.removed)

    def ever(self) -> Mapping[str, TaskRecord]:
        """Every task by name, the removed ones too."""
        return self._records

    def find(self, name: str) -> TaskRecord:
        """A task by name, or an error that lists the names."""
        if (record := self._records.get(name)) is None or record.removed:
            names = ", ".join(record.name for record in self) or "none yet"
            raise NotFoundError(f'no task "{name}"; tasks: {names}')
        return record

    def scoring(self) -> list[tuple[TaskRecord, ModelRecord]]:
        """The tasks that can score now, each with its model."""
        return [(r, model) for r in self if (model := r.model) and not self.uses_withdrawn(model)]

    def in_use(self) -> set[str]:
        """The ids of those models."""
        return {m.model_id for _, m in self.scoring() if m.model_id in self._artifacts}

    def members(self, model: ModelRecord) -> Mapping[str, Snapshot | None]:
        """A model's reference rows in order, as it learnt them. An erased one is None."""
        return self._members(model.seq)

    def uses_withdrawn(self, model: ModelRecord) -> bool:
        """Whether a model may no longer be scored with."""
        withdrawn = self._samples.withdrawn
        return bool(withdrawn) and not self.members(model).keys().isdisjoint(withdrawn)

    def suspects(self, record: TaskRecord) -> list[LabelDoubted]:
        """The labels that the last refresh doubted."""
        if record.candidate is None:
            return []
        return self._history.events(LabelDoubted, after=record.candidate.seq, task=record.name)

    def artifact_seq(self, artifact_id: str | None) -> int | None:
        """The entry of a model or a site calibration, unless it has been erased."""
        return self._artifacts.get(artifact_id or "")

    def artifact(self, artifact_id: str) -> bytes:
        """A model or a site calibration, as workers fetch it."""
        for entry in self._history.fetch([self._artifacts.get(artifact_id, 0)]):
            if entry.payload is not None:
                return self.model_bytes.whole(entry.payload)
        raise NotFoundError(f"model {artifact_id} is not in the store: it may have been erased")

    def artifacts_holding(self, sample_ids: Collection[str]) -> set[str]:
        """The models that learnt from these samples, and the site calibrations made from them."""
        wanted = set(sample_ids)
        models = (model for record in self._records.values() for model in record.models.values())
        proposed = (proposal.change for proposal in self._history.events(ChangeProposed))
        calibrations = [*self._history.events(SiteCalibrated), *proposed]
        return {m.model_id for m in models if not wanted.isdisjoint(self.members(m))} | {
            c.calibration_id for c in calibrations if c.calibration_id and wanted & set(c.samples)
        }

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event."""
        records, name = self._records, event.task_name
        match event:
            case ArtifactStored():
                self._artifacts[event.artifact_id] = event.seq
            case Erased():
                gone = set(event.entries)
                self._artifacts = {k: seq for k, seq in self._artifacts.items() if seq not in gone}
                self._members.cache_clear()
                self.model_bytes.forget()
            case Withdrawn():
                self._records = {name: record.after(event) for name, record in records.items()}
            case TaskDefined() if name not in records:
                self._records = records | {name: TaskRecord(event.task, event.policy)}
            case SiteCalibrated(instrument=None):
                record = reduce(TaskRecord.after, self._by_instrument(event), records[name])
                self._records = records | {name: record}
            case _ if name and not event.sample_id:
                self._records = records | {name: records[name].after(event)}

    def _by_instrument(self, made: SiteCalibrated) -> list[SiteCalibrated]:
        """One of format 1 names only a site. It is for the instruments that it was made from."""
        origins = [origin_of(self._samples.metadata(name)) for name in made.samples]
        origins = origins or [v.origin for v in self._records[made.task_name].in_force]
        instruments = {o.instrument for o in origins if o.site == made.origin.site} or {""}
        return [made.model_copy(update={"instrument": name}) for name in sorted(instruments)]

    def _read_members(self, model_seq: int) -> dict[str, Snapshot | None]:
        [entry] = self._history.fetch([model_seq])
        found = {row[0]: self._samples.at(*row) for row in orjson.loads(entry.payload or b"")}
        gone = [seq for seq, snapshot in found.items() if snapshot is None]
        names = {entry.seq: entry.sample_id for entry in self._history.get(gone)} if gone else {}
        return {
            snapshot.sample_id if snapshot else names.get(seq) or f"entry {seq}": snapshot
            for seq, snapshot in found.items()
        }
