"""Whose run it is: what becomes of an event under an id that is in use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import numpy as np

from adaptms.domain import fingerprint
from adaptms.domain.events import Basis, HoldCause
from adaptms.domain.kept import Revision
from adaptms.domain.records import Snapshot
from adaptms.domain.rules import revisions
from adaptms.domain.rules.failed_runs import has_failed
from adaptms.domain.rules.specimens import differ
from adaptms.domain.run_types import run_type
from adaptms.domain.sample import UNSPECIFIED, Measurement, SampleEvent, is_reference
from adaptms.domain.types import Metadata
from adaptms.store.conflicts import Conflict
from adaptms.store.store import Store
from adaptms_services.answers.samples import Fate


@dataclass(slots=True, frozen=True)
class Placement:
    """`event` is under the id of the sample that it turned out to be."""

    event: SampleEvent
    fate: Fate | None
    basis: Basis | None = None  # of a revision
    cause: HoldCause | None = None  # of a run that is to be kept apart
    distance: float | None = None
    strangers: float | None = None
    conflict: Conflict | None = None  # the held run that it is, or that it describes


def own_id(sample_id: str, values_hash: str) -> str:
    """For a run whose name was taken. The same run always gets the same one."""
    return f"{sample_id}~{values_hash[:8]}"


def stated(event: SampleEvent) -> Metadata:
    return {column: value for column, value in event.metadata.items() if value is not None}


def place(store: Store, events: Sequence[SampleEvent]) -> list[Placement]:
    """For events of different ids. Together, they can show what a new search does to all."""
    placed = [_place(store, event) for event in events]
    doubted = {
        i: measured
        for i, one in enumerate(placed)
        if one.cause == "values" and (measured := one.event.measurement)
    }
    if len(doubted) < revisions.FEWEST_PAIRS:
        return placed
    around = [store.twins.around(placed[i].event.sample_id) for i in doubted]
    new = np.array([fingerprint.of(measured) for measured in doubted.values()])
    moved = revisions.without_offsets(np.array([own for own, _ in around]), new)
    for i, (own, others), one in zip(doubted, around, moved, strict=True):
        if revisions.compare(own, one, others).is_same:
            placed[i] = Placement(placed[i].event, "revised", "values")
    return placed


def _place(store: Store, event: SampleEvent) -> Placement:
    measured, current = event.measurement, store.samples.get(event.sample_id)
    if current is None:
        return Placement(event, "new" if measured else None)
    conflicts = store.conflicts.under(event.sample_id)
    if measured is None:
        return _row(event, current, conflicts)
    if _is_repeat(measured, current.measurement):
        return Placement(event, "unchanged")
    known = next((c for c in reversed(conflicts) if c.held.hash == measured.hash), None)
    if known and known.settled and (other := known.settled.became):
        return _place(store, _moved(event, current, other))
    earlier = store.samples.earlier(event.sample_id)
    old = [i for i, revision in enumerate(earlier) if _is_repeat(measured, revision)]
    is_reread = revisions.is_same_file(current.measurement.source, event.source)
    if old and not (event.revises or is_reread):
        later = [*earlier[old[-1] + 1 :], current.measurement]
        # What gave way on somebody's word may be another person's, and so may its row.
        is_foreign = any(revision.basis in ("stated", "settled") for revision in later)
        return Placement(replace(event, metadata={}) if is_foreign else event, "superseded")
    about = {**current.metadata, **stated(event)}
    if run_type(event.sample_id, about) != "patient" and not is_reference(about):
        return _control_run(store, event, measured, current)
    placed = _judge(store, event, measured, current)
    if known and (placed.cause or not event.revises):
        return Placement(event, "held" if known.waits else "set_aside", conflict=known)
    if placed.cause in ("values", "subject") and not event.revises:
        # It may be a new search of a run that had this name too, and has its own since.
        for other in (c.settled.became for c in conflicts if c.settled and c.settled.became):
            if sibling := store.samples.get(other):
                there = _judge(store, _moved(event, current, other), measured, sibling)
                if there.fate == "revised":
                    return _place(store, there.event)
    return replace(placed, conflict=known)


def _judge(store: Store, event: SampleEvent, measured: Measurement, to: Snapshot) -> Placement:
    stored = to.measurement
    if differ(stated(event), to.metadata, "subject"):
        return Placement(event, "held", cause="subject")
    if revisions.is_same_file(stored.source, event.source):
        return Placement(event, "revised", "file")
    if has_failed(measured.depth, stored.depth):
        return Placement(event, "set_aside", cause="failed")
    (own, others), new = store.twins.around(to.sample_id), fingerprint.of(measured)
    found = revisions.compare(own, new, others)
    if (
        found.is_same
        or (stored.quantity != measured.quantity and revisions.has_same_gaps(own, new, others))
        or revisions.has_grown(store.samples.measurements([stored])[stored.seq], measured)
    ):
        return Placement(event, "revised", "values")
    if event.revises:
        return Placement(event, "revised", "stated")
    return Placement(event, "held", None, "values", found.distance, found.strangers)


def _control_run(
    store: Store, event: SampleEvent, measured: Measurement, current: Snapshot
) -> Placement:
    """Labs reuse the names of pools and blanks, and each injection counts, a failed one too."""
    stored = store.samples.measurements([current.measurement])[current.measurement.seq]
    apart = fingerprint.distance(fingerprint.of(stored), fingerprint.of(measured))
    if current.run_type != "patient" and (
        event.revises
        or revisions.is_same_file(current.measurement.source, event.source)
        or (stored.proteins and revisions.has_grown(stored, measured))
        or (apart < revisions.SEARCHED_AGAIN and _is_new_search(current.measurement, event))
    ):
        return Placement(event, "revised", "stated" if event.revises else "values")
    inherited = current.metadata if current.run_type != "patient" else {}
    # When the first was acquired says nothing about this one.
    kept = {k: v for k, v in inherited.items() if not k.startswith(("acqui", "run_order"))}
    name = own_id(event.sample_id, measured.hash)
    own = replace(event, sample_id=name, metadata={**kept, **event.metadata})
    known = store.samples.get(name)
    return (
        Placement(replace(event, sample_id=name), "unchanged") if known else Placement(own, "new")
    )


def _is_new_search(stored: Revision, event: SampleEvent) -> bool:
    fields = {"engine_version", "library"}
    return stored.source.model_dump(include=fields) != event.source.model_dump(include=fields)


def _row(event: SampleEvent, current: Snapshot, conflicts: list[Conflict]) -> Placement:
    """Metadata for a name that two runs have had is the later run's, if it shows that it is."""
    about, sheet = stated(event), event.sheet and _folder(event.sheet.name)
    is_elsewhere = sheet is not None and sheet != _folder(current.measurement.source.name)
    for conflict in reversed(conflicts):
        other = conflict.settled and conflict.settled.became
        is_beside = is_elsewhere and sheet == _folder(conflict.held.source.name)
        is_theirs = differ(about, current.metadata, "subject") and (
            not differ(about, conflict.metadata, "subject")
            if conflict.waits
            else "subject" in conflict.metadata and not differ(about, conflict.metadata, "subject")
        )
        if (is_beside or is_theirs) and other:
            return Placement(replace(event, sample_id=other), None)
        if (is_beside or is_theirs) and conflict.waits:
            return Placement(event, None, conflict=conflict)
    return Placement(event, None)


def own_metadata(event: SampleEvent, stored: Metadata) -> Metadata:
    """Of a run that is not the stored one: a row that only repeats that sample's is not its own."""
    about = stated(event)
    if event.sheet and not any(differ(about, stored, c) or c not in stored for c in about):
        return {column: about[column] for column in ("site", "instrument") if column in about}
    return about


def _moved(event: SampleEvent, current: Snapshot, sample_id: str) -> SampleEvent:
    return replace(event, sample_id=sample_id, metadata=own_metadata(event, current.metadata))


def _is_repeat(measured: Measurement, stored: Revision) -> bool:
    return stored.hash == measured.hash and measured.quantity in (stored.quantity, UNSPECIFIED)


def _folder(name: str) -> PureWindowsPath:
    return PureWindowsPath(name).parent
