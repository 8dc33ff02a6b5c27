"""The layers that every message passes on its way out, in one process and over a network."""

from collections.abc import Sequence

from cefi.protocol.defence import Defence, Defended
from cefi.protocol.method import Part
from cefi.protocol.peers import Peers
from cefi.protocol.transport import Counted, Handle, Transport, Wrap


def connect(
    me: Part,
    members: Sequence[int],
    carrier: Transport,
    wrap: Wrap | None = None,
    handle_own: Handle | None = None,
) -> Peers:
    """A message goes through the defence, a user's wrappers and the ledger, and to the carrier."""
    counted, defence = Counted(carrier), Defence.of(me, is_query=bool(me.node.fit))
    transport = wrap(counted) if wrap else counted
    if defence.is_on:  # otherwise it stays bare, so that its steps can be replayed as CUDA graphs
        transport = Defended(transport, defence)
    handle_own = handle_own or me.node.handle
    return Peers(me.node.position, members, transport, handle_own, counted.ledger, carrier.failures)
