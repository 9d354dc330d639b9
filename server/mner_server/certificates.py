"""Checks the dates of the server's certificates, which gRPC leaves to each caller's handshake."""

from collections.abc import Sequence
from datetime import UTC, datetime

from cryptography import x509

from mner.errors import MnerError


def check_chain(pem: bytes, name: str) -> datetime | None:
    """Returns when the first certificate expires. Raises if it or its issuer is out of date.

    Certificates further up are not checked, because a caller may trust another path.
    """
    if not (chain := _parse(pem)):
        return None
    own, *others = chain
    _check_any_valid([own], f"the certificate in {name}")
    issuers = [each for each in others if each.subject == own.issuer]
    _check_any_valid(issuers, f"the issuer's certificate in {name}")
    return own.not_valid_after_utc


def check_authorities(pem: bytes, name: str) -> None:
    """Raises if every certificate in the file is out of date, so that no caller could connect."""
    _check_any_valid(_parse(pem), f"the certificate in {name}")


def _parse(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except (ValueError, x509.InvalidVersion):  # OpenSSL, which has read the file, is less strict
        return []


def _check_any_valid(certificates: Sequence[x509.Certificate], what: str) -> None:
    now = datetime.now(UTC)
    periods = [(each.not_valid_before_utc, each.not_valid_after_utc) for each in certificates]
    if not periods or any(start <= now <= end for start, end in periods):
        return
    start, end = max(periods)
    if end < now:
        raise MnerError(f"{what} expired on {end:%Y-%m-%d at %H:%M} UTC; renew it")
    raise MnerError(f"{what} is not valid until {start:%Y-%m-%d at %H:%M} UTC; check the clock")
