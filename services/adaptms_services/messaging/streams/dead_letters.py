"""Events that were refused and jobs that were given up: listing, retrying and bounding them."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from pydantic import ValidationError

from adaptms.domain.errors import NotFoundError
from adaptms_services.answers.redis import DeadLetter, ListedLetter
from adaptms_services.hub import Hub
from adaptms_services.messaging.streams import keys
from adaptms_services.messaging.streams.server import Server

MAX_BYTES = 256 * 2**20

_PAGE = 16  # a letter may hold 8 MB
_ENTRY_ID = re.compile(r"\d{1,19}-\d{1,19}")


class DeadLetters:
    def __init__(self, server: Server, hub: Hub) -> None:
        self._server, self._hub = server, hub
        self._bytes = math.inf  # at most; counted here, as Redis may bar MEMORY

    def latest(self, limit: int) -> list[ListedLetter]:
        """Newest first."""
        return [
            ListedLetter(
                **letter.model_dump(exclude={"event"}),
                event=letter.event and letter.event[:200],
                id=entry_id,
                retryable=letter.kind == "job" or letter.event is not None,
            )
            for entry_id, letter in islice(self._read(), limit)
        ]

    def retry(self, ids: Sequence[str] | None, actor: str) -> int:
        """Send letters round again, oldest first. One that fails again comes back as a new one."""
        if ids is None:
            ids = [entry_id for entry_id, _ in self._read()]
        for entry_id in ids:
            if not _ENTRY_ID.fullmatch(entry_id) or not any(self._read(entry_id)):
                raise NotFoundError(f'no dead letter "{entry_id[:100]}"')
        ordered = sorted(set(ids), key=lambda i: tuple(map(int, i.split("-"))))
        return sum(self._retry(*found, actor) for i in ordered for found in self._read(i))

    def bound(self, added: Sequence[bytes]) -> None:
        """These were added: drop the oldest past the bound. Their reasons stay in the ledger."""
        self._bytes += sum(map(_cost, added))
        if self._bytes <= MAX_BYTES:
            return
        kept, total = None, 0
        for entry_id, letter in self._read():
            total += _cost(letter.model_dump_json().encode())
            if total <= MAX_BYTES * 0.9:  # with room for more, before they are counted again
                kept, self._bytes = entry_id, total
            elif total > MAX_BYTES:
                self._server.client.xtrim(keys.DEAD, minid=kept or entry_id, approximate=False)
                return
        self._bytes = total

    def _retry(self, entry_id: str, letter: DeadLetter, actor: str) -> bool:
        remove = ("XDEL", keys.DEAD, entry_id)
        if letter.event is not None:
            self._server.write(("XADD", keys.SAMPLES, "*", keys.FIELD, letter.event), remove)
            return True
        if letter.task and letter.sample_id:
            with suppress(NotFoundError):  # its task has been removed
                self._hub.results.rescore(letter.task, [letter.sample_id], actor)
                self._server.write(remove)
                return True
        return False

    def _read(self, only: str | None = None) -> Iterator[tuple[str, DeadLetter]]:
        for entry_id, content in self._server.walk(keys.DEAD, _PAGE, only or "+", only or "-"):
            with suppress(ValidationError):  # a stranger's entry
                yield entry_id, DeadLetter.model_validate(content)


def _cost(letter: bytes) -> int:
    """Redis's allocator rounds up by a quarter at worst."""
    return len(letter) * 5 // 4 + 100
