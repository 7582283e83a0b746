"""The named tokens in force."""

from collections.abc import Iterator

from adaptms.domain.events import AccessChanged, Event
from adaptms.domain.names import fold


class Tokens:
    """Each is the event that added it."""

    def __init__(self) -> None:
        self._by_name: dict[str, AccessChanged] = {}

    def __iter__(self) -> Iterator[AccessChanged]:
        return iter(list(self._by_name.values()))

    def named(self, name: str) -> AccessChanged | None:
        return self._by_name.get(fold(name))

    def with_hash(self, sha256: str) -> AccessChanged | None:
        return next((token for token in self if token.sha256 == sha256), None)

    def apply(self, event: Event) -> None:
        """For the store: fold in the next event."""
        match event:
            case AccessChanged(change="added"):
                self._by_name[fold(event.name)] = event
            case AccessChanged():
                self._by_name.pop(fold(event.name), None)
