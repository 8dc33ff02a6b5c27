"""The hub's folder and the members': making them, changing who is listed, and revoking a key."""

import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from cryptography import x509

from cefi.core.errors import CefiError, unknown
from cefi.core.storage import write_json, write_text
from cefi.network import certificates
from cefi.network.certificates import ISSUED, Credential
from cefi.network.hub import CONFIG, HUB, TRUSTED, listed_users, write_config
from cefi.network.roster import AUTHORITY, CERTIFICATE, HUB_IDENTITY, KEY, NAME, ROSTER, Roster

AUTHORITY_KEY, ADDRESS = "authority-key.pem", "address"
DEFAULT_ADDRESS = "127.0.0.1:4222"


def set_up(
    folder: Path,
    members: Sequence[str],
    address: str | None = None,
    brought: Mapping[str, Path] | None = None,
    revoked: Collection[str] = (),
) -> list[str]:
    """Makes the hub's folder and each member's, and gives the members that have got a new key.

    Run again with other names, it keeps every credential, and changes who is listed.

    Args:
        address: `HOST:PORT`, at which members reach the hub; by default the last one given.
        brought: the certificates of members who keep a key of their own.
        revoked: members who get a new key, while their old one stops working.
    """
    hub, brought = folder / HUB, brought or {}
    _check_names(members, [*brought, *revoked])
    address = address or _last_address(folder)
    port, has_authority = _port(address), (hub / AUTHORITY_KEY).exists()
    known = _known(folder, [name for name in members if name not in revoked], has_authority)
    for name, path in brought.items():
        certificates.check_brought(found := certificates.read_certificate(path), path)
        known[name] = found
    # The hub knows an issued certificate by a name that no other has had, which revokes the rest.
    new = {name: f"{name}-{secrets.token_hex(6)}{ISSUED}" for name in members if name not in known}
    users = _users(known) | new

    authority = _renewed(hub / AUTHORITY, hub / AUTHORITY_KEY, "cefi federation", None)
    _renewed(hub / CERTIFICATE, hub / KEY, HUB_IDENTITY, authority)
    foreign = []
    for name in members:
        own, home = known.get(name), folder / name
        if own is None:
            certificates.issue(users[name], authority).write(home / CERTIFICATE, home / KEY)
        elif not isinstance(own, str):
            if not users[name].endswith(ISSUED):
                foreign.append(own)
            elif not certificates.is_current(own, authority):
                own = certificates.certify(users[name], own.public_key(), authority)
            certificates.write_certificates(home / CERTIFICATE, own)
        certificates.write_certificates(home / AUTHORITY, authority.certificate)
        write_json(home / ROSTER, Roster(me=name, members=tuple(members), hub=address).model_dump())
    certificates.write_certificates(hub / TRUSTED, authority.certificate, *foreign)
    write_text(hub / ADDRESS, f"{address}\n")
    write_config(hub, {name: users[name] for name in members}, port)
    return list(new)


def revoke(folder: Path, name: str) -> None:
    if not (members := list(listed_users(folder / HUB))):
        raise CefiError(f"{folder} holds no hub; `cefi network setup` makes one")
    set_up(folder, members, revoked=[name])


def _known(
    folder: Path, members: Sequence[str], has_authority: bool
) -> dict[str, x509.Certificate | str]:
    """Each member's certificate, or only the name in it if the folder has been handed over."""
    listed, trusted = listed_users(folder / HUB), folder / HUB / TRUSTED
    theirs = x509.load_pem_x509_certificates(trusted.read_bytes())[1:] if trusted.exists() else []
    known: dict[str, x509.Certificate | str] = {}
    for name in members:
        user, path = listed.get(name, ""), folder / name / CERTIFICATE
        matches = [c for c in theirs if user.lower() in map(str.lower, certificates.names_in(c))]
        own = certificates.read_certificate(path) if path.exists() else None
        if own and user and certificates.user_of(own).lower() != user.lower():
            if certificates.user_of(own).endswith(ISSUED):
                raise CefiError(f"{path} is not the one that the hub lists. Remove that folder.")
            certificates.check_brought(own, path)
        # A key without its certificate asks for a renewal.
        is_away = has_authority and user.endswith(ISSUED) and not (folder / name / KEY).exists()
        if own or matches or is_away:
            known[name] = own or (matches[0] if matches else user)
    return known


def _check_names(members: Sequence[str], mentioned: Sequence[str]) -> None:
    for name in members:
        if not re.fullmatch(NAME, name) or name == HUB:
            raise CefiError(
                f"{name!r} cannot name a member. Use up to 40 small letters, digits and hyphens, "
                f"starting with a letter, and not {HUB!r}."
            )
    if len(set(members)) < max(2, len(members)):
        raise CefiError("a federation needs at least two members, each named once")
    for name in set(mentioned) - set(members):
        raise CefiError(unknown("member", name, members))


def _last_address(folder: Path) -> str:
    if (folder / HUB / ADDRESS).exists():
        return (folder / HUB / ADDRESS).read_text().strip()
    # A hub's folder from the first release does not hold it.
    if rosters := sorted(folder.glob(f"*/{ROSTER}"), key=lambda path: path.stat().st_mtime):
        return Roster.read(rosters[-1].parent).hub
    if (folder / HUB / CONFIG).exists():
        raise CefiError("the hub's address is not on record here; give it with --hub")
    return DEFAULT_ADDRESS


def _port(address: str) -> int:
    match = re.fullmatch(r"[\w.:\[\]-]+:(\d{1,5})", address)
    if not match or not 0 < int(match[1]) < 2**16:
        raise CefiError(f"the hub's address must be HOST:PORT, not {address!r}")
    return int(match[1])


def _renewed(path: Path, key: Path, identity: str, authority: Credential | None) -> Credential:
    """Reads the hub's or the authority's credential, and issues it anew if it is due.

    Its key is kept, so that what it has signed stays valid.
    """
    private = certificates.read_key(key) if key.exists() else None
    if private and path.exists():
        found = Credential(certificates.read_certificate(path), private)
        if certificates.is_current(found.certificate, authority or found):
            return found
    (issued := certificates.issue(identity, authority, private)).write(path, key)
    return issued


def _users(known: Mapping[str, x509.Certificate | str]) -> dict[str, str]:
    """Each member's user at the hub. No certificate may hold a name that is another's user."""
    users = {m: c if isinstance(c, str) else certificates.user_of(c) for m, c in known.items()}
    for other, theirs in known.items():
        names = [theirs] if isinstance(theirs, str) else certificates.names_in(theirs)
        for member, user in users.items():
            if member != other and user.lower() in map(str.lower, names):
                raise CefiError(f"the certificates of {member} and {other} both name {user!r}")
    return users
