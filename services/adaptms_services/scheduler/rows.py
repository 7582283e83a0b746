"""The rows of one refresh: those that it learns from, and those that its gate examines."""

from collections.abc import Sequence
from dataclasses import dataclass

from adaptms.domain.evidence import Suspect
from adaptms.domain.records import ModelRecord, Snapshot, TaskRecord
from adaptms.domain.rules.promotion import has_changed, is_slight, to_beat
from adaptms.domain.rules.selection import to_examine
from adaptms.store.store import Store
from adaptms_services.scheduler.trainer import Gate


@dataclass(frozen=True)
class Rows:
    chosen: Sequence[Snapshot]
    examined: Sequence[Snapshot]  # the chosen among them; no other measurement is loaded
    labelled: int  # the size of the reference that they are from
    seq: int  # the ledger's head when that was read
    current: ModelRecord | None = None  # the model to beat
    spares: tuple[str, ...] = ()  # if the candidate proves to be like the first of these

    @property
    def learnt(self) -> list[int]:
        """The places of the chosen among the examined."""
        names = {member.sample_id for member in self.chosen}
        return [row for row, member in enumerate(self.examined) if member.sample_id in names]


def rows_of(
    store: Store, record: TaskRecord, members: Sequence[Snapshot], chosen: list[Snapshot], seq: int
) -> Rows:
    """For a candidate that learns the `chosen` members."""
    task, current = record.task, to_beat(record, members)
    if current is None:
        return Rows(chosen, chosen, len(members), seq)
    changed = [m for m in members if has_changed(m, current.gated_seq or current.seq)]
    # Against the oldest model whose results stand, so that small changes cannot add up unseen.
    spares = tuple(dict.fromkeys((*current.spares, current.model_id)))
    oldest = record.models[spares[0]]
    slight = (
        (oldest.task, oldest.calibrations) == (task, record.calibration_ids)
        and not any(store.tasks.uses_withdrawn(record.models[key]) for key in spares)
        and is_slight(task, members, chosen, store.tasks.members(oldest))
    )
    examined = to_examine(task, chosen, changed)
    return Rows(chosen, examined, len(members), seq, current, spares if slight else ())


def gate_for(store: Store, rows: Rows) -> Gate | None:
    """What the candidate is compared with."""
    if (current := rows.current) is None:
        return None
    samples, tasks, task = store.samples, store.tasks, current.task
    present = {member.measurement.seq for member in rows.examined}
    known = {
        samples.pseudonym(name): task.truth_of(row.metadata) or 0
        for name, row in tasks.members(current).items()
        if row and row.measurement.seq in present
    }
    labels = (samples.set_by(member.sample_id, task.label) for member in rows.examined)
    labelled_at = [entry.at if entry else "" for entry in labels]
    doubted = tasks.suspects(tasks.find(task.name))
    suspected: dict[str, Suspect] = {samples.pseudonym(s.sample_id): s for s in doubted}
    oldest = tasks.artifact(rows.spares[0]) if rows.spares else None
    return Gate(tasks.artifact(current.model_id), known, labelled_at, suspected, oldest)
