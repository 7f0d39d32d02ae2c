"""Tell a server's own callers from the pages of other sites, which a browser lets reach it too."""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(
    host: str | None, origin: str | None, names: Collection[str] = (), *, is_public: bool = False
) -> str | None:
    """Return why a request's `Host` or `Origin` header is foreign, or None if neither is.

    A public server also answers to any bare address, since a stranger can redirect only a name.
    """
    try:
        name, source = urlsplit(f"//{host}").hostname or "", urlsplit(origin or "").netloc
    except ValueError:
        return "the Host or Origin header is malformed"
    if not (is_loopback(name) or name in names or (is_public and _is_address(name))):
        return "this server does not answer to that Host"
    if origin is not None and source.lower() != str(host).lower():
        return "pages of other origins may not call this server"
    return None


def _is_address(name: str) -> bool:
    try:
        return bool(ip_address(name).version)
    except ValueError:
        return False
