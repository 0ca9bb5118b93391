"""HTTP clients that trust this machine's certificates, and obey its proxy settings."""

import os
import ssl
import sys
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import certifi
import httpx

Client = TypeVar("Client", httpx.Client, httpx.AsyncClient)

# A Python from conda or uv does not look where the system keeps its certificates.
SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


class BadNetworkSettings(httpx.TransportError):
    """A variable for proxies or certificates cannot work. The message names it, and the fix."""


def new_client(
    kind: type[Client], *, tls: bool = True, also_trusted: str | None = None, **options: Any
) -> Client:
    """Makes an httpx client that obeys this machine's settings. Raises BadNetworkSettings.

    Without `tls` it is for plain HTTP, and loads no certificates. `also_trusted` is a file of
    further certificates.
    """
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    verify = _trusted(file or None, folder or None, also_trusted) if tls else _trusts_nobody()
    try:
        return kind(verify=verify, **options)
    except (ValueError, httpx.InvalidURL):
        # The error would show the proxy's address, which may hold a password.
        raise BadNetworkSettings(
            "$ALL_PROXY, $HTTPS_PROXY, $HTTP_PROXY or $NO_PROXY holds an address that cannot be "
            "used. A proxy's starts with http://, https://, socks5:// or socks5h://"
        ) from None


def certificate_fault(error: BaseException | None) -> str | None:
    """Why the server's certificate was refused, and the fix, if that is behind `error`."""
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = str(getattr(error, "verify_message", None) or error).rstrip(".")
        return (
            f"its certificate was refused ({cause}). If you trust its issuer, add that to the "
            "system's certificates, or name its file in $SSL_CERT_FILE"
        )
    return certificate_fault(error.__cause__ or error.__context__) if error else None


@cache
def _trusts_nobody() -> ssl.SSLContext:
    """A context with no certificates, for plain HTTP. Else httpx makes one for each client."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@cache
def _trusted(file: str | None, folder: str | None, further: str | None) -> ssl.SSLContext:
    context = _usually_trusted(file, folder)
    if further:
        with suppress(OSError):  # Node.js, whose setting this is, does without it too.
            context.load_verify_locations(further)
    return context


def _usually_trusted(file: str | None, folder: str | None) -> ssl.SSLContext:
    """The certificates that the variables name, or else the system's and the usual public ones."""
    if file or folder:
        try:
            return ssl.create_default_context(cafile=file, capath=folder)
        except OSError as error:
            raise BadNetworkSettings(
                f"$SSL_CERT_FILE names {file}, which cannot be read as certificates "
                f"({error.strerror}). Correct it, or unset it"
            ) from None
    if sys.platform == "darwin":
        # Only it reads the keychain. On Linux it would load the store again for each connection.
        import truststore

        context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.create_default_context()
        if bundle := next(filter(os.path.isfile, SYSTEM_BUNDLES), None):
            with suppress(OSError):  # It may be empty.
                context.load_verify_locations(bundle)
    context.load_verify_locations(certifi.where())
    return context
