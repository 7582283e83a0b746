"""Protein identity: separate searches put the same protein in differently spelt groups."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress, repeat
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from adaptms.domain.numbering import per_protein
from adaptms.domain.reference import Reference
from adaptms.domain.sample import Measurement
from adaptms.domain.types import Floats, Ints


def members(group: str) -> tuple[str, ...]:
    """The accessions in a group id such as `P1;P2`."""
    return tuple(dict.fromkeys(filter(None, map(str.strip, group.split(";")))))


def merge_groups(reference: Reference) -> Reference:
    """One column per protein, under its commonest spelling, wherever that is unambiguous."""
    seen = np.isfinite(reference.values)
    counts = seen.sum(axis=0)
    owner: dict[str, int] = {}
    variants: dict[int, list[int]] = defaultdict(list)
    for column in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        accessions = members(reference.proteins[column])
        owners = {owner[accession] for accession in accessions if accession in owner}
        if not owners:
            owner.update(dict.fromkeys(accessions, column))
        elif len(owners) == 1:
            variants[owners.pop()].append(column)

    keep = counts > 0
    moves = []
    for column, others in variants.items():
        alone = seen[:, [column, *others]].sum(axis=1) == 1
        for other in others:
            rows = np.flatnonzero(seen[:, other] & alone)
            # Spellings that mostly occur side by side are different proteins.
            if 2 * len(rows) >= counts[other]:
                moves.append((rows, other, column))
                keep[other] = False
    if keep.all():
        return reference
    values, position = reference.values.compress(keep, axis=1), np.cumsum(keep) - 1
    for rows, other, column in moves:
        values[rows, position[column]] = reference.values[rows, other]
    kept = np.flatnonzero(keep).tolist()
    proteins, genes = [reference.proteins[i] for i in kept], [reference.genes[i] for i in kept]
    return replace(reference, proteins=proteins, genes=genes, values=values)


class Located(NamedTuple):
    """One measurement laid out on a catalogue."""

    logs: Floats  # log10 per protein; NaN where absent or ambiguous
    regrouped: dict[str, str]  # protein -> the group that stands for it
    ambiguous: list[str]


class Layout(NamedTuple):
    """Of a matrix on a catalogue."""

    sources: Ints  # its columns: first those spelt as in the catalogue, then `others`
    targets: Ints  # the proteins that the former are
    others: list[str]  # groups that may stand for a protein


# Looking names up is the dearest step of scoring, so tasks with the same proteins share it.
_LOCATED: WeakKeyDictionary[Measurement, dict[bytes, Located]] = WeakKeyDictionary()
_CATALOGUES_KEPT = 4  # per measurement


class Catalogue:
    """A reference's proteins. A group stands for one if each overlaps the other and no third."""

    def __init__(self, proteins: Sequence[str]) -> None:
        self.proteins = proteins
        self.column = {protein: i for i, protein in enumerate(proteins)}
        self._key = hashlib.sha256("\n".join(proteins).encode()).digest()
        owners: dict[str, list[str]] = {}
        for protein in proteins:
            for accession in members(protein):
                owners.setdefault(accession, []).append(protein)
        self._overlapping = lru_cache(maxsize=16_384)(partial(_overlapping, owners))

    def resolve(self, group: str) -> str | None:
        """The one protein that a group id can mean."""
        owners = (group,) if group in self.column else self._overlapping(group)
        return owners[0] if len(owners) == 1 else None

    def plan(self, groups: Sequence[str], wanted: Ints) -> "Layout":
        """How to lay out a matrix with these columns, as far as the `wanted` proteins need."""
        columns = self._columns(groups)
        exact, names = np.isin(columns, wanted), {self.proteins[i] for i in wanted.tolist()}
        strangers = np.flatnonzero(columns < 0).tolist()
        others = [i for i in strangers if not names.isdisjoint(self._overlapping(groups[i]))]
        sources = np.array([*np.flatnonzero(exact), *others], dtype=np.intp)
        return Layout(sources, columns[exact], [groups[i] for i in others])

    def lay_out_matrix(self, layout: "Layout", logs: Floats) -> Floats:
        """As `lay_out` for each row of `logs`, which has the columns of `layout.sources`."""
        values, count = np.full((len(logs), len(self.proteins)), np.nan), len(layout.targets)
        values[:, layout.targets] = logs[:, :count]
        seen = np.isfinite(logs[:, count:])
        for i in np.flatnonzero(seen.any(axis=1)).tolist():
            groups = list(compress(layout.others, seen[i].tolist()))
            found = self.lay_out(groups, logs[i, count:][seen[i]]).logs
            np.copyto(values[i], found, where=np.isnan(values[i]))
        return values

    def locate(self, measurement: Measurement) -> Located:
        """`lay_out` for a measurement. The result is shared: do not change it."""
        known = _LOCATED.setdefault(measurement, {})
        if (located := known.get(self._key)) is None:
            if len(known) >= _CATALOGUES_KEPT:
                known.clear()
            columns = per_protein(measurement, self, self._columns)
            located = self._lay_out(measurement.proteins_at, columns, np.log10(measurement.values))
            known[self._key] = located
        return located

    def lay_out(self, groups: Sequence[str], logs: Floats) -> Located:
        """Find each protein by its exact spelling, or else by a shared accession."""
        return self._lay_out(lambda at: [groups[i] for i in at], self._columns(groups), logs)

    def _columns(self, groups: Sequence[str]) -> Ints:
        return np.fromiter(map(self.column.get, groups, repeat(-1)), np.intp, len(groups))

    def _lay_out(
        self, groups_at: Callable[[Ints], list[str]], columns: Ints, logs: Floats
    ) -> Located:
        row = np.full(len(self.proteins) + 1, np.nan)  # unfamiliar groups land in the last place
        row[columns] = logs
        stand_ins: dict[str, int | None] = {}  # None where it is ambiguous
        strangers = np.flatnonzero(columns < 0)
        groups = dict(zip(strangers.tolist(), groups_at(strangers), strict=True))
        for i, group in groups.items():
            for protein in (owners := self._overlapping(group)):
                stand_ins[protein] = i if len(owners) == 1 and protein not in stand_ins else None
        located = Located(row[:-1], {}, [])
        for protein, index in stand_ins.items():
            if not math.isnan(row[column := self.column[protein]]):
                continue
            if index is None:
                located.ambiguous.append(protein)
            else:
                row[column], located.regrouped[protein] = logs[index], groups[index]
        return located


def _overlapping(owners: dict[str, list[str]], group: str) -> tuple[str, ...]:
    return tuple(sorted({owner for member in members(group) for owner in owners.get(member, ())}))
