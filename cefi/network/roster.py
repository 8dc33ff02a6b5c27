"""A member's folder: who it is, who else belongs to its federation, and where the hub is."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError

from cefi.core.errors import CefiError
from cefi.core.settings import Group

NAME = r"[a-z][a-z0-9-]{0,39}"  # it is part of certificates, of subjects and of paths
ROSTER, AUTHORITY = "federation.json", "authority.pem"
CERTIFICATE, KEY = "certificate.pem", "key.pem"
# Members check this name, and not the hub's address, so that the hub can move.
HUB_IDENTITY = "hub.cefi.invalid"

Name = Annotated[str, Field(pattern=f"^{NAME}$")]


class Roster(Group):
    me: Name
    members: tuple[Name, ...]
    hub: str

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / ROSTER).read_bytes())
        except (OSError, ValidationError) as error:
            raise CefiError(
                f"{folder} is no member's folder, such as `cefi network setup` makes: {error}"
            ) from error


def subject(kind: str, receiver: str, sender: str) -> str:
    """The NATS subject of a frame. The hub lets a member send only under its own name."""
    return f"{kind}.{receiver}.{sender}"
