"""Which of a large reference's rows a model learns from, and which the gate is shown."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeVar

from adaptms.domain.records import Snapshot
from adaptms.domain.sample import Sample
from adaptms.domain.standing import Origin, origin_of
from adaptms.domain.task import Task

Member = TypeVar("Member", Snapshot, Sample)  # a study chooses as the hub does


def select(task: Task, members: Sequence[Member]) -> list[Member]:
    """At most `max_reference` of the members, in their order.

    Classes take turns to name a subject, and within a class so do sites and instruments: a small
    one is taken whole. Each names its subjects in the order of their hashes, so no value has a
    say, and a new subject displaces about one other.
    """
    if len(members) <= task.most_rows:
        return list(members)
    labels = [task.class_of(member.metadata) or 0 for member in members]
    sizes = Counter(labels)
    rows_of = defaultdict(list)
    for row, member in enumerate(members):
        rows_of[member.subject].append(row)
    # One person with very many runs must leave room for the subjects that a model needs.
    most = max(task.most_rows // (2 * len(task.groups) * task.min_per_class), 1)
    by_class = defaultdict(list)
    turns = Counter[tuple[int, Origin]]()
    for subject in sorted(rows_of, key=_lot):
        rows = rows_of[subject]
        if len(rows) > 1:  # a subject of several classes goes with the rarest
            rows = sorted(rows, key=lambda row: sizes[labels[row]])[:most]
        label, origin = labels[rows[0]], origin_of(members[rows[0]].metadata)
        turns[label, origin] += 1
        by_class[label].append((turns[label, origin], rows))
    queue = [
        (turn, label, rows)
        for label, own in by_class.items()
        for turn, (_, rows) in enumerate(sorted(own, key=lambda each: each[0])[: task.most_rows])
    ]
    chosen: list[int] = []
    for _, _, rows in sorted(queue):
        if len(chosen) + len(rows) > task.most_rows:
            break
        chosen += rows
    return [members[row] for row in sorted(chosen)]


def to_examine(
    task: Task, chosen: Sequence[Snapshot], changed: Sequence[Snapshot]
) -> list[Snapshot]:
    """The chosen rows, and beside them those whose labels the gate has not yet passed.

    By the few of its rows that happen to be chosen, a swapped batch could not be told.
    """
    names = {member.sample_id for member in chosen}
    others = [member for member in changed if member.sample_id not in names]
    others = sorted(others, key=lambda member: _lot(member.subject))[: 2 * task.most_rows]
    return sorted([*chosen, *others], key=lambda member: member.sample_id)


def _lot(subject: str) -> bytes:
    return hashlib.blake2b(subject.encode(), digest_size=8).digest()
