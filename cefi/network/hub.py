"""Setting a federation up, and starting its hub, which is a NATS server."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cryptography import x509

from cefi.core.errors import CefiError, unknown
from cefi.core.storage import write_json
from cefi.network import certificates
from cefi.network.certificates import Credential
from cefi.network.roster import (
    AUTHORITY,
    CERTIFICATE,
    HUB_IDENTITY,
    KEY,
    NAME,
    ROSTER,
    Roster,
    subject,
)

HUB, CONFIG, TRUSTED, AUTHORITY_KEY = "hub", "nats.conf", "trusted.pem", "authority-key.pem"
PID = "nats.pid"
DEFAULT_ADDRESS = "127.0.0.1:4222"


def set_up(
    folder: Path,
    members: Sequence[str],
    address: str | None = None,
    brought: Mapping[str, Path] | None = None,
) -> None:
    """Run again with other names, it keeps every credential, and changes who is listed.

    Args:
        address: `HOST:PORT`, at which members reach the hub; by default the last one given.
        brought: the certificates of members who keep a key of their own.
    """
    hub, brought = folder / HUB, brought or {}
    _check_names(members, brought)
    address = address or _last_address(folder)
    _port(address)
    own = {name: certificates.read_certificate(path) for name, path in brought.items()}
    for name, certificate in own.items():
        certificates.check_brought(certificate, brought[name])

    authority = _kept(hub / AUTHORITY, hub / AUTHORITY_KEY, "cefi federation", None)
    _kept(hub / CERTIFICATE, hub / KEY, HUB_IDENTITY, authority, serves=True)
    for name in members:
        if name not in own:
            if not (folder / name / CERTIFICATE).exists():
                issued = certificates.issue(f"{name}.member.cefi.invalid", authority)
                issued.write(folder / name / CERTIFICATE, folder / name / KEY)
            own[name] = certificates.read_certificate(folder / name / CERTIFICATE)
    users = _users({name: own[name] for name in members})

    for name in members:
        certificates.write_certificates(folder / name / CERTIFICATE, own[name])
        certificates.write_certificates(folder / name / AUTHORITY, authority.certificate)
        roster = Roster(me=name, members=tuple(members), hub=address)
        write_json(folder / name / ROSTER, roster.model_dump())
    foreign = [c for c in own.values() if c.issuer != authority.certificate.subject]
    certificates.write_certificates(hub / TRUSTED, authority.certificate, *foreign)
    write_json(hub / CONFIG, _config(users, _port(address)))


def _check_names(members: Sequence[str], brought: Mapping[str, Path]) -> None:
    for name in members:
        if not re.fullmatch(NAME, name) or name == HUB:
            raise CefiError(
                f"{name!r} cannot name a member. Use up to 40 small letters, digits and hyphens, "
                f"starting with a letter, and not {HUB!r}."
            )
    if len(set(members)) < max(2, len(members)):
        raise CefiError("a federation needs at least two members, each named once")
    for name in brought.keys() - set(members):
        raise CefiError(unknown("member", name, members))


def _last_address(folder: Path) -> str:
    rosters = sorted(folder.glob(f"*/{ROSTER}"), key=lambda path: path.stat().st_mtime)
    return Roster.read(rosters[-1].parent).hub if rosters else DEFAULT_ADDRESS


def _port(address: str) -> int:
    if (
        not (match := re.fullmatch(r"[\w.:\[\]-]+:(\d{1,5})", address))
        or not 0 < int(match[1]) < 2**16
    ):
        raise CefiError(f"the hub's address must be HOST:PORT, not {address!r}")
    return int(match[1])


def _kept(
    certificate: Path, key: Path, identity: str, authority: Credential | None, serves: bool = False
) -> Credential:
    if not certificate.exists():
        certificates.issue(identity, authority, serves).write(certificate, key)
    return Credential.read(certificate, key)


def _users(members: Mapping[str, x509.Certificate]) -> dict[str, str]:
    """The hub's user for each member. No certificate may hold a name that is another's user."""
    names = {member: certificates.identities(own) for member, own in members.items()}
    for member, own in names.items():
        for other, theirs in names.items():
            if other != member and own[0] in theirs:
                raise CefiError(f"the certificates of {member} and {other} both name {own[0]!r}")
    return {member: own[0] for member, own in names.items()}


def _config(users: Mapping[str, str], port: int) -> dict[str, Any]:
    """JSON, which NATS reads too. Its paths start from the hub's folder."""

    def permissions(member: str) -> dict[str, Any]:
        sends = [subject(kind, "*", member) for kind in ("ask", "reply")]
        hears = [subject(kind, member, "*") for kind in ("ask", "reply", "absent")]
        return {"publish": {"allow": sends}, "subscribe": {"allow": hears}}

    files = {"cert_file": CERTIFICATE, "key_file": KEY, "ca_file": TRUSTED}
    listed = [{"user": user, "permissions": permissions(name)} for name, user in users.items()]
    return {
        "host": "127.0.0.1",  # NATS itself would listen everywhere
        "port": port,
        "pid_file": PID,
        "tls": {**files, "verify_and_map": True, "timeout": 10},
        "authorization": {"users": listed, "timeout": 10},
    }


def command(folder: Path, host: str | None = None) -> tuple[list[str], Path]:
    """What starts the hub, and where. `folder` is the hub's own, or the one above that."""
    hub = folder / HUB if (folder / HUB).is_dir() else folder
    if not (hub / CONFIG).is_file():
        raise CefiError(f"{folder} holds no hub; `cefi network setup` makes one")
    # Debian installs it where a user's PATH may not lead.
    search = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
    if not (server := shutil.which("nats-server", path=search)):
        raise CefiError(
            "the hub needs nats-server. Install it with `apt-get install nats-server`, "
            "`conda install -c conda-forge nats-server` or `brew install nats-server`."
        )
    return [server, "--config", CONFIG, *(["--addr", host] if host else [])], hub
