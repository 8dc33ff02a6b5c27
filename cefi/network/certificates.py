"""The federation's own authority, and the certificates that organisations bring."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from cefi.core.errors import CefiError
from cefi.core.storage import writing
from cefi.network.roster import HUB_IDENTITY

ISSUED = ".member.cefi.invalid"  # how the name ends in a certificate that we have issued
LIFETIME = timedelta(days=5 * 365)
PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Credential:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    def write(self, certificate: Path, key: Path) -> None:
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        with writing(key, is_private=True) as file:
            file.write(self.key.private_bytes(PEM, *plain))
        write_certificates(certificate, self.certificate)


def issue(
    identity: str, authority: Credential | None, key: ec.EllipticCurvePrivateKey | None = None
) -> Credential:
    """A member's or the hub's credential; and, with no `authority`, an authority's."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    return Credential(certify(identity, key.public_key(), authority or key), key)


def certify(
    identity: str, public: Any, signer: Credential | ec.EllipticCurvePrivateKey
) -> x509.Certificate:
    """A certificate for a public key, signed by an authority, or by a bare key for its own."""
    name, now = (
        x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, identity[:64])]),
        datetime.now(UTC),
    )
    key, issuer = (
        (signer.key, signer.certificate.subject)
        if isinstance(signer, Credential)
        else (signer, name)
    )
    is_authority = key is signer
    # To sign messages; or, for an authority, certificates and lists of revoked ones.
    uses = [not is_authority, *[False] * 4, is_authority, is_authority, False, False]
    builder = (
        x509.CertificateBuilder(issuer, name, public, x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # for clocks that lag
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(x509.KeyUsage(*uses), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), False)
    )
    if not is_authority:
        serves = identity == HUB_IDENTITY
        use = ExtendedKeyUsageOID.SERVER_AUTH if serves else ExtendedKeyUsageOID.CLIENT_AUTH
        builder = builder.add_extension(x509.ExtendedKeyUsage([use]), critical=False)
        names = x509.SubjectAlternativeName([x509.DNSName(identity)])
        builder = builder.add_extension(names, critical=False)
    return builder.sign(key, hashes.SHA256())


def is_current(certificate: x509.Certificate, authority: Credential) -> bool:
    """Whether this authority's key has signed it, in today's form, and it lasts another year."""
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    is_signed = any(extension.value == signer for extension in certificate.extensions)
    return is_signed and days_left(certificate) > 365


def days_left(certificate: x509.Certificate) -> int:
    return (certificate.not_valid_after_utc - datetime.now(UTC)).days


def read_key(path: Path) -> ec.EllipticCurvePrivateKey:
    try:
        private = serialization.load_pem_private_key(path.read_bytes(), None)
    except ValueError as error:
        raise CefiError(f"cannot read a PEM key from {path}: {error}") from error
    assert isinstance(private, ec.EllipticCurvePrivateKey)
    return private


def read_certificate(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except (OSError, ValueError) as error:
        raise CefiError(f"cannot read a PEM certificate from {path}: {error}") from error


def write_certificates(path: Path, *certificates: x509.Certificate) -> None:
    with writing(path) as file:
        file.write(b"".join(certificate.public_bytes(PEM) for certificate in certificates))


def _alternative_names(certificate: x509.Certificate, *kinds: Any) -> list[str]:
    found = [e.value for e in certificate.extensions]
    lists = [names for names in found if isinstance(names, x509.SubjectAlternativeName)]
    return [name for kind in kinds for of in lists for name in of.get_values_for_type(kind)]


def user_of(certificate: x509.Certificate) -> str:
    """The first name that the hub tries, in its own letter case, which the hub matches exactly."""
    return next(iter(_alternative_names(certificate, x509.RFC822Name, x509.DNSName)), "")


def names_in(certificate: x509.Certificate) -> list[str]:
    """All the names by which the hub could take the certificate's holder for a user."""
    kinds = x509.RFC822Name, x509.DNSName, x509.UniformResourceIdentifier
    return [*_alternative_names(certificate, *kinds), certificate.subject.rfc4514_string()]


def check_brought(certificate: x509.Certificate, path: Path) -> None:
    """Refuses a member's own certificate if the hub could not use it, or it vouches for others.

    The hub trusts this one certificate, and not its issuer, who could vouch for any name.
    """
    for extension in certificate.extensions:
        if isinstance(found := extension.value, x509.BasicConstraints) and found.ca:
            raise CefiError(f"{path} is an authority's. Give the member's own, with CA:FALSE.")
        is_use = isinstance(found, x509.ExtendedKeyUsage)
        if is_use and ExtendedKeyUsageOID.CLIENT_AUTH not in found:
            raise CefiError(f"{path} is not valid for client authentication")
    if not user_of(certificate) or any("*" in name for name in names_in(certificate)):
        raise CefiError(f"{path} needs a DNS name or an e-mail address, and no wildcard")
    if ours := [name for name in names_in(certificate) if name.lower().endswith(ISSUED)]:
        raise CefiError(f"{path} names {ours[0]!r}, as only the federation's own certificates may")
    if certificate.not_valid_after_utc < datetime.now(UTC):
        raise CefiError(f"{path} expired on {certificate.not_valid_after_utc:%Y-%m-%d}")
