"""A person's SQL, run in a process of its own.

DuckDB's own limits do not cover every function, and inside the hub a query would take the writer's
memory. A process can be bounded, and killed.
"""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from adaptms.domain.errors import InputError, StoreBusyError
from adaptms.domain.query import QueryAnswer

MAX_CHARACTERS = 100_000


class Limits(NamedTuple):
    """What one query may take."""

    rows: int = 10_000
    answer_bytes: int = 32 * 10**6
    seconds: float = 30
    memory_bytes: int = 10**9


LIMITS = Limits()


def run(path: Path, text: str, limits: Limits, stop: threading.Event) -> QueryAnswer:
    """Query a store that is not checkpointed meanwhile. Setting `stop` ends the query."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a query has at most {MAX_CHARACTERS:,} characters")
    order = {"path": str(path.absolute()), "text": text, **limits._asdict()}
    message = orjson.dumps(order)
    command = [sys.executable, "-P", "-m", "adaptms.store.sql_process"]
    deadline, output, pipe = time.monotonic() + limits.seconds, None, subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            assert process.stdin
            with suppress(BrokenPipeError):
                process.stdin.write(message)
            while output is None:
                if stop.is_set():
                    raise StoreBusyError("the query was ended by an erasure or a stop: try again")
                if time.monotonic() > deadline:
                    raise InputError(
                        f"the query took over {limits.seconds:g} s: narrow it, or use a backup"
                    )
                with suppress(subprocess.TimeoutExpired):
                    output, complaint = process.communicate(timeout=0.05)
        finally:
            process.kill()
    if process.returncode:
        cause = complaint.decode(errors="replace").strip()[-2000:]
        raise InputError(cause or "the query ran out of memory: narrow it, or use a backup")
    return QueryAnswer.model_validate_json(output)
