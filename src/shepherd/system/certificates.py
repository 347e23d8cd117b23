"""The ingress's self-signed certificate. Nodes pin it, so it needs no host name and no CA."""

import base64
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from shepherd.domain.errors import BadInput
from shepherd.system.files import write_private

_BEGIN = "-----BEGIN CERTIFICATE-----"


def serving(path: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    try:
        context.load_cert_chain(_create_if_missing(path))
    except ssl.SSLError:
        raise BadInput(
            f"{path} is damaged. Put it back, or delete it; running jobs trust only the old one."
        ) from None
    return context


def pin(path: Path) -> str:
    """Return the certificate without its key, as one line of base64."""
    pem = _BEGIN + _create_if_missing(path).read_text("ascii").partition(_BEGIN)[2]
    return base64.b64encode(ssl.PEM_cert_to_DER_cert(pem)).decode()


def pinned_client_context(pinned: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(cadata=base64.b64decode(pinned))
    return context


def _create_if_missing(path: Path) -> Path:
    if path.exists():
        return path
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Shepherd ingress")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + timedelta(days=36_500))
        .sign(key, hashes.SHA256())
    )
    pem, bare = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, bare)
    write_private(path, private + certificate.public_bytes(pem), durable=True)
    return path
