"""Which runs are of one specimen, which are of one person, and which may have been mixed up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from adaptms.domain.names import category
from adaptms.domain.task import Task
from adaptms.domain.types import Metadata
from adaptms.domain.visits import is_visit_column

if TYPE_CHECKING:
    from adaptms.domain.records import Snapshot

MOST_RUNS = 10  # a `specimen` that more runs share is a kind of specimen, such as "plasma"
_MOST_REPLICATES = 3  # a subject with more runs is being followed over time


class Run(NamedTuple):
    """What these rules need of a sample."""

    sample_id: str
    metadata: Metadata
    twins: tuple[str, ...]


def specimen_of(metadata: Metadata) -> str:
    return category(metadata.get("specimen", ""))


def differ(one: Metadata, other: Metadata, column: str) -> bool:
    """Whether both state a value, and not the same."""
    return column in one and column in other and category(one[column]) != category(other[column])


def _at_two_times(one: Metadata, other: Metadata) -> bool:
    return any(differ(one, other, column) for column in one if is_visit_column(column))


def _are_visits(one: Metadata, other: Metadata, runs_of: Counter[str]) -> bool:
    """Whether two runs may be one person's at two times, which can look just like twins."""
    if "subject" not in one or "subject" not in other or differ(one, other, "subject"):
        return False
    dated = differ(one, other, "specimen") or _at_two_times(one, other)
    return dated or runs_of[category(one["subject"])] > _MOST_REPLICATES


def named_specimens(runs: Iterable["Run | Snapshot"]) -> Iterator[tuple[str, str]]:
    """Pairs that share a `specimen`. Two people may each have a specimen "1"."""
    named = defaultdict(list)
    for run in runs:
        if "specimen" in run.metadata:
            named[specimen_of(run.metadata)].append(run)
    for same in named.values():
        for one, other in combinations(same if len(same) <= MOST_RUNS else (), 2):
            both = one.metadata, other.metadata
            if not (differ(*both, "subject") or _at_two_times(*both)):
                yield one.sample_id, other.sample_id


def specimens(runs: Sequence["Run | Snapshot"]) -> list[list[str]]:
    """The ids of each specimen's runs, for those that have several."""
    known = {run.sample_id: run for run in runs if run.twins or "specimen" in run.metadata}
    if not known:
        return []
    runs_of = Counter(category(run.metadata.get("subject", "")) for run in runs)
    evident = (
        (name, twin)
        for name, run in known.items()
        for twin in run.twins
        if twin in known and not _are_visits(run.metadata, known[twin].metadata, runs_of)
    )
    groups = defaultdict(list)
    for name, first in components([*evident, *named_specimens(known.values())]).items():
        groups[first].append(name)
    return sorted(map(sorted, groups.values()))


def disagreements(runs: Sequence[Metadata], labels: Iterable[str]) -> list[str]:
    """Of `subject` and these labels, the columns that one specimen's runs disagree on."""
    return [
        column
        for column in dict.fromkeys(["subject", *labels])
        if len({category(run[column]) for run in runs if column in run}) > 1
    ]


def contradicted_in(task: Task, runs: Iterable["Snapshot"]) -> set[str]:
    """One specimen's labelled runs, if their labels differ: nobody can tell which is right."""
    labelled = {s.sample_id: c for s in runs if (c := task.truth_of(s.metadata)) is not None}
    return set(labelled) if len(set(labelled.values())) > 1 else set()


def as_people(
    task: Task, members: list["Snapshot"], everyone: Sequence["Snapshot"]
) -> list["Snapshot"]:
    """Members without the contradicted, and with one subject for all that a specimen links."""
    if not any(sample.twins or "specimen" in sample.metadata for sample in everyone):
        return members
    runs = [sample for sample in everyone if sample.run_type == "patient" and not sample.withdrawn]
    if not (groups := specimens(runs)):
        return members
    known = {sample.sample_id: sample for sample in runs}
    pairs = [(known[group[0]].subject, known[name].subject) for group in groups for name in group]
    first = components(pair for pair in pairs if pair[0] != pair[1])
    doubted = {s for group in groups for s in contradicted_in(task, [known[n] for n in group])}
    # Named after a sample: a model's list of members outlives the erasure of a subject's name.
    names: dict[str, str] = {}
    return [
        replace(member, person=names.setdefault(key, f"twins of {member.sample_id}"))
        if (key := first.get(member.subject))
        else member
        for member in members
        if member.sample_id not in doubted
    ]


def components(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each name in a pair, the least name that a chain of pairs leads to."""
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while (above := parent.setdefault(name, name)) != name:
            parent[name] = name = parent[above]
        return name

    for one, other in pairs:
        low, high = sorted((root(one), root(other)))
        parent[high] = low
    return {name: root(name) for name in parent}
