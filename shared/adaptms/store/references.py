"""From stored samples to what the method takes: a task's reference, and a sample to score."""

from collections.abc import Mapping, Sequence

import numpy as np
import orjson

from adaptms.domain.calibrations import key_of
from adaptms.domain.records import ModelRecord, Snapshot
from adaptms.domain.reference import Reference
from adaptms.domain.rules.membership import quantity_of
from adaptms.domain.sample import Measurement, Sample
from adaptms.domain.standing import Origin
from adaptms.domain.task import Task
from adaptms.domain.types import Ints
from adaptms.method.sites import SiteOffsets
from adaptms.store.store import Store

# A few runs with ids of their own must not widen the matrix of all. It may always have `_COLUMNS`;
# and up to `_DEPTHS` times the proteins of its median run, within `_CELLS` (400 MB).
_COLUMNS, _DEPTHS, _CELLS = 20_000, 4, 100_000_000


def load_reference(store: Store, members: Sequence[Snapshot]) -> Reference:
    """The members' values as one matrix, under pseudonyms."""
    row_of = {member.measurement.seq: row for row, member in enumerate(members)}
    vocabulary = store.samples.vocabulary
    # Only the proteins that occur get a column, so the logs wait until those are known.
    rows, counts = [], np.zeros(len(vocabulary), dtype=np.int32)
    for seq, numbers, intensities in store.history.measurements(row_of):
        counts[numbers] += 1
        rows.append((row_of[seq], numbers, np.log10(intensities).astype(np.float32)))
    numbers = _worth_a_column(counts, [len(logs) for _, _, logs in rows])
    names = vocabulary.names(numbers)
    order = sorted(range(len(names)), key=names.__getitem__)
    proteins, column_of = [names[i] for i in order], np.full(len(counts), -1)
    column_of[numbers[order]] = np.arange(len(order))
    values = np.full((len(members), len(proteins)), np.nan, dtype=np.float32)
    while rows:
        row, numbers, logs = rows.pop()
        kept = (columns := column_of[numbers]) >= 0
        values[row, columns[kept]] = logs[kept]
    pseudonym = store.samples.pseudonym
    return Reference(
        [pseudonym(member.sample_id) for member in members],
        [pseudonym(member.subject) for member in members],
        [member.metadata for member in members],
        proteins,
        list(map(vocabulary.gene_of, proteins)),
        values,
        quantity_of(members),
    )


def _worth_a_column(counts: Ints, depths: Sequence[int]) -> Ints:
    """The proteins that occur; if that is far more than a usual run has, without the rarest."""
    seen = np.flatnonzero(counts)
    usual = int(np.median(depths)) if depths else 0
    most = max(_COLUMNS, min(_DEPTHS * usual, _CELLS // max(len(depths), 1)))
    if len(seen) <= most:
        return seen
    commonest = seen[np.argsort(-counts[seen], kind="stable")]
    # Nothing tells equally rare ones apart, so they all go, unless that leaves too few.
    commoner = commonest[counts[commonest] > counts[commonest[most]]]
    return commoner if 2 * len(commoner) >= min(usual, most) else commonest[:most]


def load_offsets(
    store: Store, members: Sequence[Snapshot], calibrations: Mapping[str, str]
) -> list[SiteOffsets | None]:
    """Each member's site calibration. `calibrations` has their ids, by origin."""
    by_site = {
        site: SiteOffsets.from_json(orjson.loads(store.tasks.artifact(calibration_id)))
        for site, calibration_id in calibrations.items()
    }
    return [by_site.get(key_of(member.origin)) for member in members]


def to_score(
    store: Store,
    sample: Snapshot,
    measurement: Measurement,
    model: ModelRecord,
    task: Task | None = None,
) -> Sample:
    """A sample as a worker sees it: under pseudonyms, with only the metadata that is needed."""
    pseudonym, members, subject = (
        store.samples.pseudonym,
        store.tasks.members(model),
        sample.subject,
    )
    relatives = [
        other
        for other in store.samples.of_subject(subject)
        if other != sample.sample_id and (row := members.get(other)) and row.subject != subject
    ]
    # The model may know the subject's runs, and its twins, under a name that they share.
    # So may a site's calibration, which learns from labels before any model does.
    kin = (other for other in store.twins.kin(sample) if other in members or other in sample.twins)
    task = task or model.task
    columns = (*Origin._fields, *task.inputs, *task.filters)
    return Sample(
        pseudonym(sample.sample_id),
        pseudonym(subject),
        measurement,
        {column: sample.metadata[column] for column in columns if column in sample.metadata},
        tuple(sorted(map(pseudonym, {*relatives, *kin}))),
    )


def load_samples(store: Store, snapshots: Sequence[Snapshot]) -> list[Sample]:
    """Stored samples under their own names, with all their metadata, for a study."""
    loaded = store.samples.measurements([snapshot.measurement for snapshot in snapshots])
    return [
        Sample(s.sample_id, s.subject, loaded[s.measurement.seq], s.metadata) for s in snapshots
    ]
