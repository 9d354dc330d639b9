"""Checks and formats the hosts and ports that the server listens on."""

import errno
import ipaddress
import socket

from mner.errors import MnerError

# What `bind` says of an address that this machine lacks, such as ::1 where IPv6 is off.
_ABSENT = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


def is_loopback(host: str) -> bool:
    return all(ipaddress.ip_address(address).is_loopback for address in _resolve(host))


def find_free_addresses(host: str, port: int) -> list[str]:
    """Returns this machine's addresses for `host`. Raises if the port is taken on any of them.

    Given a name, gRPC is content with any one of its addresses. Two servers would then share the
    name and the port, and a caller could reach either.
    """
    free = []
    for address in _resolve(host):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((address, port))
            free.append(address)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise port_taken_error(host, port) from None
            if error.errno not in _ABSENT:
                cause = error.strerror
                raise MnerError(f"cannot listen on {format_address(host, port)}: {cause}") from None
    if not free:
        raise MnerError(f"cannot listen on {host}, which is no address of this machine")
    return free


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def port_taken_error(host: str, port: int) -> MnerError:
    return MnerError(f"cannot listen on {format_address(host, port)}; is the port taken?")


def _resolve(host: str) -> list[str]:
    try:
        addresses = [str(each[4][0]) for each in socket.getaddrinfo(host, None)]
    except (OSError, UnicodeError):
        raise MnerError(f"cannot resolve the host {host!r}") from None
    if host.lower() == "localhost":  # a gRPC client tries both, whatever /etc/hosts says
        addresses += ["127.0.0.1", "::1"]
    return list(dict.fromkeys(addresses))
