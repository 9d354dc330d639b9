"""Reads certificates and tokens, for the server and the clients. No message holds a secret."""

import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

from mner.errors import MnerError
from mner.files import decode, open_bytes

TOKEN_VARIABLE = "MNER_TOKEN"


@dataclass(frozen=True, slots=True, kw_only=True)
class Tls:
    """The paths of the PEM files with which a connection is encrypted.

    Attributes:
        ca: The authority that signed the other end's certificate. Without it, a client trusts the
            public authorities.
        cert: This end's own certificate. A client needs one only for mutual TLS.
        key: The unencrypted key of `cert`.
    """

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None


def read_pem(tls: Tls) -> tuple[bytes | None, bytes | None, bytes | None]:
    """Reads the authority, the key and the certificate.

    OpenSSL checks them first, because gRPC's own error would not name the cause.
    """
    if bool(tls.cert) != bool(tls.key):
        raise MnerError("a TLS certificate and its key go together; name both")
    ca, key, cert = (_read(path) if path else None for path in (tls.ca, tls.key, tls.cert))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if tls.ca:
            context.load_verify_locations(tls.ca)
    except ssl.SSLError:
        raise MnerError(f"{tls.ca} holds no PEM certificate") from None
    try:
        if tls.cert:
            context.load_cert_chain(tls.cert, tls.key, password="")  # so that it never prompts
    except ssl.SSLError:
        raise MnerError(
            f"{tls.cert} and {tls.key} are not a PEM certificate and its own unencrypted key"
        ) from None
    return ca, key, cert


def find_token(file: Path | None) -> str | None:
    """Reads the token from the file if one is named, and otherwise from the environment."""
    if file is None:
        return os.environ.get(TOKEN_VARIABLE)
    with open_bytes(file) as binary, decode(binary, file, "utf-8", errors="replace") as text:
        return text.read()


def authorization(token: str) -> str:
    """Returns the value of the authorization header.

    An empty token is refused, so that a missing secret cannot leave a server open.
    """
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise MnerError("the token must be one word of ASCII, as from `openssl rand -hex 32`")
    return f"Bearer {token.strip()}"


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise MnerError(f"cannot read {path}: {error.strerror}") from None
