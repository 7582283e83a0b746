"""Samples by their words, columns and results, from tables that follow the ledger."""

import threading
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

import duckdb

from adaptms.domain.errors import InputError
from adaptms.domain.events import Erased, Event
from adaptms.domain.names import category
from adaptms.domain.records import Snapshot
from adaptms.store.releases import Releases
from adaptms.store.rows import Row, among, append
from adaptms.store.samples import Samples
from adaptms.store.schema import CONFIG, Connection
from adaptms.store.tasks import Tasks

MOST_WORDS = 100

# `seq` is the entry with which a sample arrived.
_TABLES = """
    CREATE TABLE listed (seq BIGINT, sample_id VARCHAR, words VARCHAR, cells VARCHAR);
    CREATE TABLE stands (seq BIGINT, task VARCHAR, status VARCHAR, rank DOUBLE);
"""
_ORDERS = {"": "", "highest": "rank DESC NULLS LAST,", "lowest": "rank NULLS LAST,"}


class Wanted(NamedTuple):
    """All that is given must hold."""

    words: Collection[str] = ()  # each is in the id or in any value of the metadata
    column: str = ""
    value: str = ""  # the whole of that column's; without one, the column is empty
    tasks: Sequence[str] | None = None  # a result of one of these stands
    status: str = ""  # and has this status
    sort: Literal["", "highest", "lowest"] = ""  # otherwise, and among equals, the newest first
    sort_task: str = ""  # by the `rank_of` whose result


class Listed(NamedTuple):
    sample_ids: list[str]  # one page of them
    total: int


class Listing:
    """The tables are in memory alone, so that a search never waits for a commit, or delays one.

    They are made by the first search, and brought up to date by each.
    """

    def __init__(self, samples: Samples, tasks: Tasks, releases: Releases) -> None:
        self._samples, self._tasks, self._releases = samples, tasks, releases
        self._searching, self._noting = threading.Lock(), threading.Lock()
        self._connection: Connection | None = None
        self._stale: set[str] | None = None  # None: all are
        self._replaced = 0  # rows, which keep their memory until the tables are made anew

    def find(self, wanted: Wanted, start: int, size: int) -> Listed:
        """A stretch of the measured samples. Past the end, there are none and no total."""
        where, parameters = _conditions(wanted)
        ranks = "LEFT JOIN (SELECT seq, rank FROM stands WHERE task = ?) USING (seq)"
        sql = (
            f"SELECT sample_id, count(*) OVER () FROM listed {ranks if wanted.sort else ''} "
            f"WHERE {where} ORDER BY {_ORDERS[wanted.sort]} seq DESC LIMIT ? OFFSET ?"
        )
        parameters = [wanted.sort_task] * bool(wanted.sort) + parameters
        with self._searching:
            rows = self._current().execute(sql, [*parameters, size, start]).fetchall()
        return Listed([sample_id for sample_id, _ in rows], rows[0][1] if rows else 0)

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event, after the samples and the releases have."""
        with self._noting:
            if isinstance(event, Erased):
                self._stale = None
            elif self._stale is not None:
                self._stale.add(event.sample_id)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _current(self) -> Connection:
        with self._noting:
            stale, self._stale = self._stale, set()
        connection, self._connection = self._connection, None  # until it is whole again
        self._replaced += len(stale or ())
        if connection is None or stale is None or self._replaced > len(self._samples):
            connection = duckdb.connect(config=CONFIG | {"temp_directory": ""})
            connection.execute(f"SET enable_progress_bar = false; {_TABLES}")
            samples, self._replaced = list(self._samples), 0
        elif samples := list(filter(None, map(self._samples.get, stale))):
            these = among(list(map(self._samples.first_seq, samples)))
            connection.execute(
                f"DELETE FROM listed WHERE {these}; DELETE FROM stands WHERE {these}"
            )
        append(connection, "listed", list(self._listed(samples)))
        append(connection, "stands", list(self._stands(samples)))
        self._connection = connection
        return connection

    def _listed(self, samples: Sequence[Snapshot]) -> Iterator[Row]:
        cell = cache(_cell)
        for sample in samples:
            name, about = sample.sample_id, sample.metadata
            words = "\n".join([name, *about.values()]).casefold()
            cells = "".join(map(cell, about, about.values()))
            yield self._samples.first_seq(sample), name, words, cells

    def _stands(self, samples: Sequence[Snapshot]) -> Iterator[Row]:
        for task in self._tasks.ever():
            for sample in samples:
                if own := self._releases.ranked(task, sample.sample_id):
                    yield self._samples.first_seq(sample), task, own.status, own.rank


def _cell(column: str, value: str) -> str:
    """Folded text has no tab or line break of its own."""
    return f"\n{column}\t{folded}\t" if (folded := category(value)) else ""


def _conditions(wanted: Wanted) -> tuple[str, list[object]]:
    if len(wanted.words) > MOST_WORDS:
        raise InputError(f"search for at most {MOST_WORDS} words")
    found: list[tuple[str, object]] = [("contains(words, ?)", w.casefold()) for w in wanted.words]
    if wanted.column and (cell := _cell(wanted.column, wanted.value)):
        found.append(("contains(cells, ?)", cell))
    elif wanted.column:
        found.append(("NOT contains(cells, ?)", f"\n{wanted.column}\t"))
    parameters = [parameter for _, parameter in found]
    conditions = [condition for condition, _ in found]
    if wanted.tasks is not None:
        tasks = ", ".join("?" * len(wanted.tasks)) or "NULL"
        conditions.append(
            f"seq IN (SELECT seq FROM stands WHERE task IN ({tasks}) AND ? IN ('', status))"
        )
        parameters += [*wanted.tasks, wanted.status]
    return " AND ".join(conditions) or "true", parameters
