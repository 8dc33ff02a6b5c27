"""The federation's own authority, and the certificates that organisations bring."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cefi.core.errors import CefiError
from cefi.core.storage import writing

LIFETIME = timedelta(days=5 * 365)
PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Credential:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def read(cls, certificate: Path, key: Path) -> Self:
        private = serialization.load_pem_private_key(key.read_bytes(), None)
        assert isinstance(private, ec.EllipticCurvePrivateKey)
        return cls(read_certificate(certificate), private)

    def write(self, certificate: Path, key: Path) -> None:
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        with writing(key, is_private=True) as file:
            file.write(self.key.private_bytes(PEM, *plain))
        write_certificates(certificate, self.certificate)


def issue(identity: str, authority: Credential | None, serves: bool = False) -> Credential:
    """A member's credential; the hub's if it `serves`; and, with no `authority`, a new one."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, identity)])
    signer, issuer = (authority.key, authority.certificate.subject) if authority else (key, name)
    builder = (
        x509.CertificateBuilder(issuer, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # for clocks that lag
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.BasicConstraints(ca=not authority, path_length=None), critical=True)
    )
    if authority:
        use = ExtendedKeyUsageOID.SERVER_AUTH if serves else ExtendedKeyUsageOID.CLIENT_AUTH
        builder = builder.add_extension(x509.ExtendedKeyUsage([use]), critical=False)
        names = x509.SubjectAlternativeName([x509.DNSName(identity)])
        builder = builder.add_extension(names, critical=False)
    return Credential(builder.sign(signer, hashes.SHA256()), key)


def read_certificate(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except (OSError, ValueError) as error:
        raise CefiError(f"cannot read a PEM certificate from {path}: {error}") from error


def write_certificates(path: Path, *certificates: x509.Certificate) -> None:
    with writing(path) as file:
        file.write(b"".join(certificate.public_bytes(PEM) for certificate in certificates))


def identities(certificate: x509.Certificate) -> list[str]:
    """The names by which the hub could take its holder for a user."""
    found = []
    for extension in certificate.extensions:
        if isinstance(names := extension.value, x509.SubjectAlternativeName):
            found += names.get_values_for_type(x509.DNSName)
            found += names.get_values_for_type(x509.RFC822Name)
    return [name.lower() for name in found]


def check_brought(certificate: x509.Certificate, path: Path) -> None:
    """The hub trusts this one certificate, and not its issuer, who could vouch for any name."""
    for extension in certificate.extensions:
        if isinstance(found := extension.value, x509.BasicConstraints) and found.ca:
            raise CefiError(f"{path} is an authority's. Give the member's own, with CA:FALSE.")
        is_use = isinstance(found, x509.ExtendedKeyUsage)
        if is_use and ExtendedKeyUsageOID.CLIENT_AUTH not in found:
            raise CefiError(f"{path} is not valid for client authentication")
    if not (names := identities(certificate)) or any("*" in name for name in names):
        raise CefiError(f"{path} needs a DNS name or an e-mail address, and no wildcard")
    if certificate.not_valid_after_utc < datetime.now(UTC):
        raise CefiError(f"{path} expired on {certificate.not_valid_after_utc:%Y-%m-%d}")
