"""What is read when a store is opened. Results pile up over the years, and few of them are."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter

from adaptms.store.entries import StoredRow
from adaptms.store.ledger import Ledger
from adaptms.store.rows import BODY_ELSEWHERE

_PAGE = 16_384
_NOT_FINAL = re.compile('"needs_release":|"hold":')

# Rank 0 is a sample's first result, and 1 its latest. Those need only be kept at hand, unless
# (rank 2) somebody has released them or may have to act on them.
_WANTED = """
    WITH results AS (
        SELECT sample_id, min(seq) AS first, max(seq) AS latest FROM ledger WHERE kind = 'result'
        GROUP BY sample_id, task
    )
    SELECT first AS seq, 0 AS rank FROM results
    UNION ALL SELECT latest, 1 + (sample_id IN (
        SELECT sample_id FROM ledger
        WHERE kind IN ('call_changed', 'released', 'amended', 'hold_changed')
    ))::INTEGER FROM results
    UNION ALL SELECT try_cast(body->>'result_seq' AS BIGINT), 2 FROM ledger
    WHERE kind IN ('released', 'amended')
"""
_ROWS = """
    SELECT seq, recorded_at, actor, kind, sample_id, task, body FROM ledger
    WHERE seq > ? AND seq <= ? AND kind NOT IN ('refused', 'suspect')
    AND (kind != 'result' OR seq IN (SELECT unnest(string_split(?, ','))::BIGINT))
"""


def the_present(ledger: Ledger) -> Iterator[tuple[StoredRow, bool]]:
    """In order, each with whether every part of the store must be told of it."""
    highest = f"SELECT seq, max(rank) FROM ({_WANTED}) WHERE seq > 0 GROUP BY seq"
    ranks: dict[int, int] = dict(ledger.query(highest))
    wanted = sorted(ranks)
    for start in range(0, ledger.head.seq, _PAGE):
        seqs = wanted[bisect_right(wanted, start) : bisect_right(wanted, start + _PAGE)]
        listed = ",".join(map(str, [0, *seqs]))  # a list as a parameter is many times slower
        for row in sorted(ledger.query(_ROWS, start, start + _PAGE, listed), key=itemgetter(0)):
            if (body := row[-1]) == BODY_ELSEWHERE:
                body = ledger.select("seq = ?", row[0])[0].body
                row = (*row[:-1], body)
            if body:
                rank = ranks.get(row[0], 2)
                yield row, rank == 2 or (rank == 1 and _NOT_FINAL.search(body) is not None)
