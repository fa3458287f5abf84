"""The names that the server answers to, and its certificate: the site's, or else one that it signs itself."""

import logging
import socket
import ssl
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from edged.api.durable import replace_file
from edged.api.errors import BadRequestError
from edged.api.settings import Settings
from edged.core.certificates import alternative_name, self_signed

LIFETIME = timedelta(days=3650)
"""Clients hold a copy of the certificate itself, so each new one means a visit to every client."""
EVERYWHERE = ("*", "0.0.0.0", "::")


def own_names(settings: Settings) -> list[str]:
    """The one to put in links comes first."""
    assert settings.http
    bound = settings.http.rpartition(":")[0].strip("[]")
    names = (*settings.http_hosts, *([] if bound in EVERYWHERE else [bound]), socket.gethostname(), "localhost")
    return list(dict.fromkeys(name.lower() if name.isascii() else name.encode("idna").decode() for name in names))


def secured(settings: Settings, loopback: bool, now: datetime) -> tuple[ssl.SSLContext | None, list[str]]:
    """The context, which only loopback may do without, and the names in its certificate."""
    certificate, key = settings.http_certificate, settings.http_key
    if key and not certificate:
        raise BadRequestError("http_key is set, but http_certificate is not.", reason="settings")
    if not certificate:
        if loopback:
            return None, []
        certificate, key = _own_pair(settings.data / "http", [*own_names(settings), "127.0.0.1"], now)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would ask at the terminal
        names = _names_in(x509.load_pem_x509_certificate(certificate.read_bytes()))
    except (OSError, ValueError) as error:
        files = f"{certificate} and {key}" if key else str(certificate)
        message = f"Cannot use {files} for TLS: {error}. It needs a PEM certificate and its key, with no passphrase."
        raise BadRequestError(message, reason="settings") from None
    return context, names


def _names_in(certificate: x509.Certificate) -> list[str]:
    listed = (each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName))
    return [str(name.value).lower() for names in listed for name in names]


def _own_pair(folder: Path, names: Sequence[str], now: datetime) -> tuple[Path, Path]:
    """Made once, and again only when it is outside its dates or lacks a name."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    try:
        present = x509.load_pem_x509_certificate(certificate.read_bytes())
        wanted = {str(alternative_name(name).value) for name in names}
        in_date = present.not_valid_before_utc <= now < present.not_valid_after_utc
        if key.exists() and wanted <= set(_names_in(present)) and in_date:
            return certificate, key
    except (FileNotFoundError, ValueError):
        pass
    start = now - timedelta(days=1)
    made, secret = self_signed(f"edged at {names[0]}", names, start, start + LIFETIME)
    folder.mkdir(mode=0o700, exist_ok=True)
    certificate.unlink(missing_ok=True)  # so that an interruption leaves no certificate beside another's key
    replace_file(key, secret)
    certificate.write_bytes(made)
    digest = x509.load_pem_x509_certificate(made).fingerprint(hashes.SHA256()).hex()
    logging.getLogger(__name__).info("Made %s for %s. Its SHA-256 is %s.", certificate, ", ".join(names), digest)
    return certificate, key
