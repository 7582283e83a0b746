"""Named tokens, known by their hashes."""

import getpass
import hashlib
import re

from adaptms.domain.errors import InputError, NotFoundError
from adaptms.domain.events import AccessChanged, Role
from adaptms.domain.names import fold
from adaptms.store.store import Store
from adaptms_services.address import new_token
from adaptms_services.answers.audit import Identity, NamedToken, NewToken

_NAME = re.compile(r"\w[\w .@'-]{0,63}")
# The hub's own workers sign the ledger with these.
_RESERVED = ("scheduler", "gate", "scoring", "watcher", "redis", "demo")


def hash_of(secret: str) -> str:
    """Tokens are random and long, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Tokens:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.owner = Identity(name=_user(), role="admin")

    def holder(self, token_hash: str) -> Identity | None:
        """Whose named token this is, if it is in force."""
        found = self._store.tokens.with_hash(token_hash)
        return Identity(name=found.name, role=found.role) if found else None

    def in_force(self) -> list[NamedToken]:
        return [
            NamedToken(name=token.name, role=token.role, added_by=token.actor, added_at=token.at)
            for token in self._store.tokens
        ]

    def add(self, name: str, role: Role, actor: str) -> NewToken:
        """Make a named token. It is in the answer, and nowhere else."""
        if not _NAME.fullmatch(name):
            raise InputError("a token's name is up to 64 letters, digits, spaces and . @ ' - _")
        token = new_token()
        with self._store.transaction(actor) as transaction:
            if self._store.tokens.named(name) or fold(name) in (*_RESERVED, fold(self.owner.name)):
                raise InputError(f'the name "{name}" is taken: the ledger must tell actors apart')
            added = AccessChanged(change="added", name=name, role=role, sha256=hash_of(token))
            transaction.add(added)
        return NewToken(name=name, role=role, token=token)

    def revoke(self, name: str, actor: str) -> None:
        """End a token, with its sessions and feeds."""
        with self._store.transaction(actor) as transaction:
            if (token := self._store.tokens.named(name)) is None:
                raise NotFoundError(f'no token "{name}"')
            transaction.add(AccessChanged(change="revoked", name=name, role=token.role))


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "owner"
