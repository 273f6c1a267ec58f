"""Listening sockets, their TLS credentials, and the limit on open files."""

import os
import socket
import ssl
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sortline.core.errors import ErrorCode, SortlineError

MAX_OPEN_FILES = 2**16
RESOLVER_POOL_SIZE = 256


class TlsCredentials(NamedTuple):
    """A certificate chain and its key, as an SSL context for HTTP and as PEM data for gRPC."""

    context: ssl.SSLContext
    private_key: bytes
    certificate_chain: bytes


def load_tls_credentials(
    certificate_path: Path | None, key_path: Path | None
) -> TlsCredentials | None:
    """Return the credentials in two PEM files, or None if TLS is not configured."""
    if not (certificate_path and key_path):
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate_path, key_path, password="")
    except OSError as error:
        message = f"--tls-cert and --tls-key must be a matching pair of PEM files: {error}"
        raise SortlineError(ErrorCode.INVALID_FILE, message) from None
    return TlsCredentials(context, key_path.read_bytes(), certificate_path.read_bytes())


def bind_socket(
    host: str, port: int, reuse_port: bool = False, option: str = "--host or --port"
) -> socket.socket:
    """Return a bound socket that is not listening yet, so a port conflict is reported early.

    Args:
        reuse_port: Share the port with the other workers.
        option: The command-line option that the error message advises changing.
    """
    with _translate_bind_error(host, port, option):
        family, socket_type, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        listener = socket.socket(family, socket_type, protocol)
        if sys.platform != "win32":  # on Windows, the option lets two servers share a port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if reuse_port:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        listener.bind(address)
    return listener


@contextmanager
def reserve_port(host: str, port: int, option: str) -> Generator[tuple[str, int]]:
    """Hold a port for workers to share, and yield its IP address and number. Linux only."""
    with bind_socket(host, port, option=option) as reservation:
        host, port = reservation.getsockname()[:2]
        # Binding detects only a listening server. This lock detects one that is still starting.
        with socket.socket(socket.AF_UNIX) as lock:
            with _translate_bind_error(host, port, option):
                lock.bind(f"\0sortline/{host}/{port}")
            yield host, port


@contextmanager
def _translate_bind_error(host: str, port: int, option: str) -> Generator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot listen on {host}:{port}: {error.strerror}. Choose another {option}."
        raise SortlineError(ErrorCode.CANNOT_LISTEN, message) from None


def raise_open_file_limit() -> int:
    """Raise the soft limit on open files towards the hard limit, and return the usable count."""
    if sys.platform == "win32":
        return MAX_OPEN_FILES
    import resource

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    target_limit = min(hard_limit, MAX_OPEN_FILES)
    if soft_limit < target_limit:
        with suppress(ValueError, OSError):  # macOS enforces a lower maximum than it reports
            resource.setrlimit(resource.RLIMIT_NOFILE, (target_limit, hard_limit))
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], MAX_OPEN_FILES)


def enlarge_resolver_pool() -> None:
    """Keep DNS timeouts of some hosts from delaying all others. Call it before any lookup.

    uvloop resolves names on half of libuv's thread pool, which has four threads by default.
    """
    os.environ.setdefault("UV_THREADPOOL_SIZE", str(RESOLVER_POOL_SIZE))
