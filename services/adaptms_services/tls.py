"""Certificates: the one that a hub shows, and those that its clients trust."""

import ipaddress
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

from adaptms.domain.errors import InputError

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")
_NO_CHECK_TIME = 0x200000  # OpenSSL's flag, which Python does not name


@dataclass(frozen=True)
class Certificate:
    """PEM files: a certificate followed by its chain, and the key unless that file has it too."""

    file: Path
    key: Path | None = None

    def checked(self) -> str:
        """The certificate alone, once it is known that a server can use it with its key."""

        def no_password() -> str:  # OpenSSL would ask at the terminal, which a service lacks
            raise InputError(f"{key} has a password: give a key without one, for its owner only")

        key = self.key or self.file
        content, _ = _read(self.file), _read(key)
        if not (first := _PEM.search(content)):
            raise InputError(f"{self.file} holds no PEM certificate (BEGIN CERTIFICATE)")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.file, key, no_password)
        except ssl.SSLError as error:
            raise InputError(
                f"{key} holds no usable PEM key for the certificate in {self.file} "
                f"({error.reason or 'none found'}). Name it with --tls-key."
            ) from None
        return first[0].decode()


def trusting(ca_file: Path) -> ssl.SSLContext:
    """For a hub whose certificate bears its name and is signed by, or is, one in this file."""
    _read(ca_file)
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise InputError(f"{ca_file} holds no PEM certificate (BEGIN CERTIFICATE)") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a hospital's issuing CA is no root
    return context


def pinned(certificate: str) -> ssl.SSLContext:
    """For a home's own hub, whatever names and dates its certificate has."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=certificate)
    context.check_hostname = False
    context.verify_flags = ssl.VerifyFlags(ssl.VERIFY_X509_PARTIAL_CHAIN | _NO_CHECK_TIME)
    return context


def is_loopback(host: str) -> bool:
    """Whether what is sent to a host stays on this computer."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
