"""Hosts and ports to listen on."""

import ipaddress
import socket

from mner.errors import MnerError


def is_loopback(host: str) -> bool:
    try:
        addresses = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        raise MnerError(f"cannot resolve the host {host!r}") from None
    return all(ipaddress.ip_address(address[4][0]).is_loopback for address in addresses)


def joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def port_taken(host: str, port: int) -> MnerError:
    return MnerError(f"cannot listen on {joined(host, port)}; is the port taken?")
