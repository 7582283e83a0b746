"""What is read when a store is opened. Results pile up over the years, and few of them are."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from operator import itemgetter
from typing import get_args

from adaptms.domain.outcome import Status
from adaptms.store.entries import StoredRow
from adaptms.store.ledger import Ledger, pages_of
from adaptms.store.rows import BODY_ELSEWHERE, among

_PAGE = 16_384

# Task, sample and first result's entry. Then the latest's entry, status and `rank_of`, and whether
# it has to be folded: somebody has released it or may have to act on it, or SQL cannot read it.
Scored = tuple[str, str, int, int, Status, float | None, bool]
_SCORED = """
    SELECT task, sample_id, first, seq, said[1],
        try(coalesce(1 - (said[2]->>'$.*')[1]::DOUBLE, said[3]::DOUBLE)),
        NOT coalesce(list_contains(?, said[1]), false)
        OR coalesce(said[4], said[5]) IS NOT NULL OR sample_id IN (
            SELECT sample_id FROM ledger
            WHERE kind IN ('call_changed', 'released', 'amended', 'hold_changed')
        )
    FROM (
        SELECT *, try(
            body->>['status', 'probabilities', '$.estimate.value', 'needs_release', 'hold']
        ) AS said
        FROM ledger JOIN (
            SELECT min(seq) AS first, max(seq) AS seq FROM ledger WHERE kind = 'result'
            GROUP BY sample_id, task
        ) USING (seq)
    ) WHERE body IS NOT NULL AND sample_id IS NOT NULL ORDER BY first
"""
_SIGNED = "SELECT try_cast(body->>'result_seq' AS BIGINT) AS signed FROM ledger WHERE {}"
_ROWS = """
    SELECT seq, recorded_at, actor, kind, sample_id, task, body FROM ledger
    WHERE seq > ? AND seq <= ? AND kind NOT IN ('refused', 'suspect')
    AND (kind != 'result' OR seq IN (SELECT unnest(string_split(?, ','))::BIGINT))
"""


def scored_samples(ledger: Ledger) -> list[Scored]:
    """Each sample with a result, by task, in order of their first."""
    with ledger.on_two_cores():
        return ledger.query(_SCORED, list(get_args(Status)))


def to_fold(ledger: Ledger, scored: list[Scored], signings: Collection[int]) -> Iterator[StoredRow]:
    """In order. `signings` are the entries of the releases and amendments."""
    signed = (
        row for page in pages_of(signings) for row in ledger.query(_SIGNED.format(among(page)))
    )
    results = sorted({own[3] for own in scored if own[-1]}.union(seq for (seq,) in signed if seq))

    def page(start: int) -> list[StoredRow]:
        seqs = results[bisect_right(results, start) : bisect_right(results, start + _PAGE)]
        listed = ",".join(map(str, [0, *seqs]))  # a list as a parameter is many times slower
        return sorted(ledger.query(_ROWS, start, start + _PAGE, listed), key=itemgetter(0))

    with ThreadPoolExecutor(1, "loading") as ahead:  # the database reads while this thread folds
        for row in chain.from_iterable(ahead.map(page, range(0, ledger.head.seq, _PAGE))):
            if row[-1] == BODY_ELSEWHERE:
                row = (*row[:-1], ledger.select("seq = ?", row[0])[0].body or "")
            if row[-1]:
                yield row
