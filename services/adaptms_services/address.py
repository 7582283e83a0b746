"""How a command finds the hub that serves its home, and knows it from a stranger on that port."""

import hmac
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ADDRESS_FILE = "address"
TOKEN_FILE = "token"
CERTIFICATE_FILE = "certificate"


class Announced(NamedTuple):
    url: str
    token: str  # the home's
    certificate: str  # as PEM; empty without TLS


def new_token() -> str:
    """A secret that is easy to recognise in a leak, and never mistaken for an option."""
    return f"ams_{secrets.token_hex(24)}"


def home_token(home: Path) -> str:
    """The token of the home's owner, made on first use. Only the store's holder calls this."""
    if not (token := _read(home / TOKEN_FILE)):
        token = new_token()
        if os.access(home, os.W_OK):  # a read-only home is still verified
            _write(home / TOKEN_FILE, token)
    return token


def proof(home: Path, token: str, challenge: str) -> str:
    """What only this home's hub can answer. A copy of the folder is another home."""
    return hmac.new(
        token.encode(), f"{home.stat().st_ino} {challenge}".encode(), "sha256"
    ).hexdigest()


@contextmanager
def announced(home: Path, url: str, certificate: str | None = None) -> Iterator[None]:
    """Leave the hub's address in its home while it serves."""
    if certificate:
        _write(home / CERTIFICATE_FILE, certificate)
    _write(home / ADDRESS_FILE, url)
    try:
        yield
    finally:
        (home / ADDRESS_FILE).unlink(missing_ok=True)
        (home / CERTIFICATE_FILE).unlink(missing_ok=True)


def last_announced(home: Path) -> Announced | None:
    """A killed hub leaves this behind: ask for `proof` first."""
    url = _read(home / ADDRESS_FILE)
    return Announced(url, _read(home / TOKEN_FILE), _read(home / CERTIFICATE_FILE)) if url else None


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""


def _write(path: Path, line: str) -> None:
    draft = path.with_suffix(".new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{line}\n")
    draft.replace(path)
