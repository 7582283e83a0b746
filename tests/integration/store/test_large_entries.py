"""Peptide tables, models and long bodies do not fit one row, and come back byte for byte."""

from contextlib import closing

import duckdb
import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptms.audit.findings import Findings
from adaptms.domain.errors import StoreError
from adaptms.store import rows, schema
from adaptms.store.entries import Draft
from adaptms.store.history import History
from adaptms.store.ledger import FILE, Ledger
from adaptms.store.vocabulary import pack


def run(seed, count=20_000):
    values = np.random.default_rng(seed).lognormal(10, 3, count)
    return Draft("measurement", "{}", f"run-{seed}", payload=pack(np.arange(count), values))


def long(seed, size=200_000):
    body = orjson.dumps({"name": f"{seed}β€😀" * (size // 10), "reason": ""}).decode()
    return Draft("refused", body, payload=np.random.default_rng(seed).bytes(size))


def failing(ledger):
    entries = ledger.fetch(range(1, ledger.head.seq + 1))
    return [entry.seq for entry in entries if not Findings().check(entry, None)]


@pytest.fixture
def ledger(tmp_path):
    with closing(Ledger(tmp_path)) as opened:
        opened.append([run(1), run(2), long(3), long(4)], "test")
        yield opened


def test_whatever_is_appended_comes_back(ledger):
    sizes = st.sampled_from([0, 1, 12, 1023, 1024, 1025, 49_152, 49_153])

    @given(st.lists(st.tuples(st.sampled_from([run, long]), sizes), min_size=1, max_size=4))
    def check(shapes):
        entries = ledger.append([make(size, size) for make, size in shapes], "test")
        assert list(ledger.fetch([entry.seq for entry in entries])) == entries
        listed = ledger.select("seq >= ? ORDER BY seq", entries[0].seq)
        assert [entry.body for entry in listed] == [entry.body for entry in entries]

    check()


@pytest.mark.parametrize("draft", [run(0, 400_000), long(0, 2_500_000)], ids=["wide", "long"])
def test_more_than_the_database_may_hold_in_memory_is_stored_and_copied(
    tmp_path, monkeypatch, draft
):
    monkeypatch.setattr(schema, "MEMORY_LIMIT", "200MB")
    (copy := tmp_path / "copy").mkdir()
    with closing(Ledger(tmp_path)) as ledger:
        for _ in range(45):
            ledger.append([draft], "test")
        ledger.copy(copy / FILE)
    with closing(Ledger(copy)) as ledger:
        assert (ledger.head.seq, failing(ledger)) == (45, [])


@pytest.mark.parametrize(
    ("change", "seq"),
    [
        ("UPDATE measured SET intensities = [1.0] || intensities[2:] WHERE", 2),
        ("UPDATE measured SET proteins = list_reverse(proteins) WHERE", 2),
        ("INSERT INTO measured SELECT seq, 1, [0], [1.0] FROM measured WHERE", 2),
        ("INSERT INTO measured SELECT seq, 1, [0], [1.0, 2.0] FROM measured WHERE", 2),
        ("DELETE FROM measured WHERE", 2),
        ("UPDATE pieces SET payload = 'x'::BLOB WHERE payload IS NOT NULL AND", 3),
        ("UPDATE pieces SET body = replace(body, '3', '4') WHERE", 3),
        ("DELETE FROM pieces WHERE", 3),
    ],
)
def test_an_edited_part_fails_its_digest(ledger, change, seq):
    ledger.query(f"{change} seq = ? AND start = 0", seq)
    assert failing(ledger) == [seq]


def test_a_long_body_is_searched(ledger):
    assert [entry.seq for entry in History(ledger).search("4β€", limit=9)] == [4]


def test_a_purge_takes_every_part_off_the_disk(ledger):
    ledger.purge([1, 3])
    content = ledger.path.read_bytes()
    parts = [draft.payload[:64] for draft in (run(1), run(2), long(3), long(4))]
    parts += [f"{seed}β€😀".encode() for seed in (3, 4)]
    assert [part in content for part in parts] == [False, True] * 3


def test_an_entry_purged_during_a_read_is_erased_and_not_empty(ledger):
    reading = ledger.fetch([1, 2, 3])
    next(reading)
    ledger.purge([2, 3])
    assert [(entry.body, entry.payload) for entry in reading] == [(None, None)] * 2


def test_a_failed_write_leaves_no_parts_for_the_next_entry(ledger, monkeypatch):
    append = rows.append

    def fail(connection, table, found):
        if table == "ledger":
            raise duckdb.IOException("No space left on device")
        append(connection, table, found)

    with monkeypatch.context() as patch:
        patch.setattr(rows, "append", fail)
        with pytest.raises(StoreError, match="Free some space"):
            ledger.append([run(5), long(6)], "test")
    ledger.append([run(7), long(8)], "test")
    assert (ledger.head.seq, failing(ledger)) == (6, [])
