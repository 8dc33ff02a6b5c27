"""An order to lead a fit, which a command gives to the member's running process. No torch."""

from pathlib import Path

from pydantic import BaseModel

from cefi.core.errors import CefiError
from cefi.network.asking import Patience, PeerError
from cefi.network.link import Link

ORDER = b"order:"  # how such a request starts


class Order(BaseModel):
    """The arguments of `Member.fit`. `device` is the import path of a retrained model."""

    method: str | None = None
    members: list[str] | None = None
    seed: int = 0
    device: str | None = None

    def give(self, folder: Path) -> str:
        """Has the running member lead the fit, and gives its name.

        The order is signed with the member's own key, which is the only one that it obeys.
        """
        link = Link(folder)
        try:
            request = {link.me: ORDER + self.model_dump_json().encode()}
            reply = link.ask(request, Patience(10, renews=True))[link.me]
        finally:
            link.close()
        if isinstance(reply, PeerError):
            raise CefiError(f"{link.me} has led no fit: {reply}")
        return reply.decode()
