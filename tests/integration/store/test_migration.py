"""The way from format 1, when it is killed, lacks room, or meets what the release let in."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from itertools import count

import duckdb
import orjson
import pytest

from adaptms.audit.findings import Findings
from adaptms.audit.verify import check_chain
from adaptms.domain.errors import StoreError
from adaptms.domain.ledger import Head
from adaptms.store import schema
from adaptms.store.entries import Draft, seal
from adaptms.store.ledger import FILE, Ledger
from adaptms.store.store import Store

# Dies by SIGKILL as the nth of the steps that touch the disk ends, or part of the way through it.
KILLED = """
import os, sys, threading
from pathlib import Path
from adaptms.store import ledger, migration, rows, schema

def dying(step):
    def run(*arguments, **options):
        global left
        if (left := left - 1) == 0:
            threading.Timer(0.01, os.kill, [os.getpid(), 9]).start()
        found = step(*arguments, **options)
        if left == 0:
            os.kill(os.getpid(), 9)
        return found
    return run

left, migration._BATCH_BYTES = int(sys.argv[2]), 5 * 10**6
schema.connect, schema.install = dying(schema.connect), dying(schema.install)
rows.insert, os.replace = dying(rows.insert), dying(os.replace)
ledger.Ledger(Path(sys.argv[1])).close()
"""


def assert_whole(home, head):
    with closing(Store(home)) as store:
        check_chain(store, findings := Findings(), store.head)
        assert (str(store.head), findings.problems) == (head, [])
    assert {file.name for file in home.iterdir()} == {FILE, "head", "lock"}


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_migration_that_is_killed_starts_again(released, noted, tmp_path):
    home = shutil.copytree(released / "killed", tmp_path / "home")
    for step in count(1):
        ended = subprocess.run([sys.executable, "-c", KILLED, home, str(step)], check=False)
        if ended.returncode != -signal.SIGKILL:
            break
    assert ended.returncode == 0 and step > 5
    assert_whole(home, noted["killed_head"])


def test_without_room_the_old_store_is_left_whole(old_home, noted, free_space):
    with free_space(10**6), pytest.raises(StoreError, match=r"upgrade.*Free some space"):
        Ledger(old_home)
    assert_whole(old_home, noted["home"]["head"])


def test_a_store_that_the_release_could_no_longer_open_is_migrated(old_home, noted, monkeypatch):
    """Each event added 500 long metadata fields, and each entry repeated all before it."""
    monkeypatch.setattr(schema, "MEMORY_LIMIT", "100MB")  # a fifth, as is the store
    seq, digest = noted["home"]["head"].split(":")
    head, metadata = Head(int(seq), digest), {}
    with duckdb.connect() as old:
        old.execute(f"ATTACH '{old_home / FILE}' AS store; USE store")
        old.execute("PRAGMA disable_checkpoint_on_shutdown; SET checkpoint_threshold = '9GB'")
        for event in range(14):
            metadata |= {f"key {event} {i}": "x" * 1800 for i in range(500)}
            body = orjson.dumps({"metadata": metadata, "salt": ""}).decode()
            entry = seal(Draft("metadata", body, "bloated"), head, "2027-01-02T09:00:00+00:00", "")
            with old.appender("ledger") as appender:
                appender.append_row(*(getattr(entry, name) for name in entry.__slots__))
            head = Head(entry.seq, entry.hash)
    assert_whole(old_home, str(head))
