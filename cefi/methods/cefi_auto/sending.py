"""All that a member sends under the default method, and the noise that hides its records."""

from dataclasses import replace

import torch
from torch import Tensor

from cefi.core.errors import CefiError
from cefi.methods.cefi_auto.claims import Claims, Site
from cefi.methods.cefi_auto.spec import AutoSettings
from cefi.methods.common.additive import FEWEST_RECORDS, Additive
from cefi.methods.common.discriminant import class_sums, means
from cefi.methods.common.noise import normal_from
from cefi.protocol.guard import SIZE, TEXT, Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.peers import Peers

MADE_UP_ROWS = 2000
SOFTENING, SHARPENING = 3, 2  # of a model's scores, where there are no data
LONGEST = 5  # times the median record's length


def made_up_rows(members: int) -> int:
    """The most that each of them makes up."""
    return max(FEWEST_RECORDS, MADE_UP_ROWS // members)


def drawn_in(own: Tensor, shared: Tensor) -> Tensor:
    """One wild record, such as a cell of 9999, would be all of its class's mean."""
    lengths = own.norm(dim=1, keepdim=True)
    limit = LONGEST * max(float(lengths.median()), float(shared.norm(dim=1).median()))
    drawn: Tensor = own * (limit / lengths.clamp(min=1e-12)).clamp(max=1)
    return drawn


class Sending(Additive):
    options: AutoSettings
    sends = "class means"

    def open(self, peers: Peers) -> None:
        if self.node.me.shared is None:
            most = torch.tensor(made_up_rows(len(peers.members)))
            replies = peers.ask_all("make_up", {"sizes": most}).items()
            tables = {f"{name}/{k}": v for k, reply in replies for name, v in reply.tensors.items()}
            peers.ask_all("adopt", tables)

    @operation
    def make_up(self, message: Message) -> Tensors:
        return self.node.me.make_up(min(int(message["sizes"]), MADE_UP_ROWS))

    @operation
    def adopt(self, message: Message) -> None:
        rows, columns = message.under("made_up"), message.under("columns")
        if rows.keys() != columns.keys():
            raise CefiError("made-up rows have come without their columns")
        order = sorted(rows, key=int)
        self.node.me.adopt([{"made_up": rows[k], "columns": columns[k]} for k in order])

    def claims_of(self, counts: Tensor, sums: Tensor) -> Claims:
        """In a whitened view, `view(s) . mean` is a least-squares estimate of the density ratio."""
        scores = self.shared_view.double() @ means(counts, sums).T
        return Claims([Site(self.node.me.classes)], counts.float(), scores.float())

    def message_of_records(self, view: Tensor) -> Tensors:
        """Gives the message of a member whose records have this `view`, `[N, D]`."""
        me, shared = self.node.me, self.shared_view.double()
        if self.settings.privacy.epsilon:
            # Not drawn in: under an epsilon, no record may bear on how another is cut.
            return self.private_message(
                view, lambda counts, sums: self.claims_of(counts, sums).only(counts > 0).tensors()
            )
        counts, sums = class_sums(drawn_in(view, shared), me.records().labels, len(me.classes))
        draws = normal_from(me.digest(), torch.Size([len(counts), len(shared)])).to(shared)
        noise = self.options.noise * (counts / len(shared)).sqrt()[:, None] * (draws @ shared)
        return self.claims_of(counts, sums + noise).only(counts >= FEWEST_RECORDS).tensors()

    def claims_of_model(self) -> Claims:
        """Gives the exact claims of a member that has no labelled data, from its model's scores."""
        me = self.node.me
        counts, logits = me.class_counts.to(self.shared_view), me.logits(me.shared)
        if (counts == 1).all():  # it has stated none, and its classes may be far from even
            counts = logits.softmax(1).mean(0).clamp(min=1e-4).sqrt()
        votes = (logits / SOFTENING).softmax(1) ** SHARPENING
        scores = votes / votes.mean(0).clamp(min=1e-12) - 1
        return Claims([Site(me.classes, from_model=True)], counts, scores)

    def message_of_model(self) -> Tensors:
        """Gives the message of a member that has no labelled data."""
        own = self.claims_of_model()
        are_shares = bool((own.counts <= 1).all())
        return own.only(own.counts > 0 if are_shares else own.counts >= FEWEST_RECORDS).tensors()

    def messages(self) -> Exchanges:
        agreed = self.node.agreed
        if agreed.shared_size:
            return {}
        tables = {n: shape for k in range(agreed.members) for n, shape in _table(f"/{k}").items()}
        return {"make_up": Exchange({"sizes": SIZE}, _table()), "adopt": Exchange(tables)}


def _table(ending: str = "") -> dict[str, Shape]:
    sides = range(1, MADE_UP_ROWS + 1), f"D{ending}"
    rows = Shape(sides, torch.float64, optional=True, may_be_missing=True)
    return {f"made_up{ending}": rows, f"columns{ending}": replace(TEXT, optional=True)}
