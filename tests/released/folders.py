"""A federation's folders as commit 5e6fbf7 made them. They hold keys, so none is kept here."""

import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID as Use

from cefi.network.certificates import Credential, write_certificates
from cefi.network.hub import write_config


def issued(identity, authority=None, use=Use.CLIENT_AUTH):
    """With no key identifiers, and no key usage."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={identity}")
    signer, issuer = (authority.key, authority.certificate.subject) if authority else (key, name)
    times = now - timedelta(1), now + timedelta(5 * 365)
    builder = x509.CertificateBuilder(
        issuer, name, key.public_key(), x509.random_serial_number(), *times
    )
    builder = builder.add_extension(x509.BasicConstraints(not authority, None), True)
    if authority:
        builder = builder.add_extension(x509.ExtendedKeyUsage([use]), False)
        builder = builder.add_extension(
            x509.SubjectAlternativeName([x509.DNSName(identity)]), False
        )
    return Credential(builder.sign(signer, hashes.SHA256()), key)


def set_up_as_released(folder, names, address):
    hub, authority = folder / "hub", issued("cefi federation")
    users = {name: f"{name}.member.cefi.invalid" for name in names}
    authority.write(hub / "authority.pem", hub / "authority-key.pem")
    issued("hub.cefi.invalid", authority, Use.SERVER_AUTH).write(
        hub / "certificate.pem", hub / "key.pem"
    )
    write_certificates(hub / "trusted.pem", authority.certificate)
    write_config(hub, users, int(address.rpartition(":")[2]))
    for name, home in ((name, folder / name) for name in names):
        issued(users[name], authority).write(home / "certificate.pem", home / "key.pem")
        write_certificates(home / "authority.pem", authority.certificate)
        (home / "federation.json").write_text(
            json.dumps({"me": name, "members": names, "hub": address})
        )
