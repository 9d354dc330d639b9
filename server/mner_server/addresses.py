"""Checks and formats the hosts and ports that the server listens on."""

import ipaddress
import socket

from mner.errors import MnerError


def is_loopback(host: str) -> bool:
    try:
        addresses = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        raise MnerError(f"cannot resolve the host {host!r}") from None
    return all(ipaddress.ip_address(address[4][0]).is_loopback for address in addresses)


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def port_taken_error(host: str, port: int) -> MnerError:
    return MnerError(f"cannot listen on {format_address(host, port)}; is the port taken?")
