"""The paper's alignment (Sec. III-C): embeddings go up, embedding-level gradients come down."""

from functools import partial

import torch
from torch import Tensor

from cefi.core.draws import seeded
from cefi.core.progress import tracked
from cefi.core.seeds import derive
from cefi.methods.alignment import CONSENSUS, Aligner, ConsensusLayer
from cefi.methods.cefi.losses import consensus_gradient
from cefi.methods.cefi.spec import ContrastiveSettings
from cefi.models.optimiser import Adam
from cefi.models.training import anneal, batches, finite_mean
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation, replayable
from cefi.protocol.node import Node
from cefi.protocol.peers import Peers


def steps_an_epoch(samples: int, settings: ContrastiveSettings) -> int:
    """Whole batches only, as Table V's 39.8 MB an epoch implies."""
    return max(1, samples // settings.batch_size)


def rows_of_epoch(samples: int, settings: ContrastiveSettings, seed: int, epoch: int) -> Tensor:
    """`[steps, batch]`. They follow from the common seed, so that no row numbers are sent."""
    # Not torch's default generator: another thread's draw would pair unlike rows.
    common = torch.Generator().manual_seed(derive(seed, "ce epoch", epoch))
    order = batches(samples, settings.batch_size, common.device, whole_only=True, generator=common)
    return torch.stack(order)


class Contrastive(Aligner):
    def fit(self, peers: Peers) -> None:
        ce, curve = self.settings.ce, []
        peers.ask_all("begin_alignment")
        step = peers.repeating(partial(self.step, peers))
        for epoch in tracked(range(ce.epochs), "the CE layers"):
            peers.ask_all("begin_epoch", round=epoch)
            losses = [step() for _ in range(steps_an_epoch(self.node.shared_size, ce))]
            curve.append({"loss": finite_mean(losses, "the CE layers")})
        peers.ask_all("end_alignment")
        self.node.curves["all devices"] = curve

    def step(self, peers: Peers) -> Tensor:
        replies = peers.ask_all("embed_batch")
        embeddings = torch.stack([reply["embedding"] for reply in replies.values()])
        loss, gradients = consensus_gradient(embeddings, self.settings.ce.temperature)
        pairs = zip(replies, gradients, strict=True)
        peers.ask({k: Message("descend", {"gradient": own}, read_only=True) for k, own in pairs})
        return loss

    @operation
    def begin_alignment(self, message: Message) -> None:
        self.training = LayerTraining(self.node, self.settings.ce)

    @operation
    def begin_epoch(self, message: Message) -> None:
        self.training.begin_epoch(self.node.seed, message.round)

    @replayable
    def embed_batch(self, message: Message) -> Tensors:
        return {"embedding": self.training.embed()}

    @replayable
    def descend(self, message: Message) -> None:
        self.training.descend(message["gradient"])

    @operation
    def end_alignment(self, message: Message) -> None:
        self.node.layers[CONSENSUS] = self.training.layer.eval()
        del self.training

    def messages(self) -> Exchanges:
        ce = self.settings.ce
        batch = Shape((min(self.node.agreed.shared_size, ce.batch_size), ce.width))
        return {
            "begin_alignment": Exchange(),
            "begin_epoch": Exchange(rounds=ce.epochs),
            "embed_batch": Exchange(reply={"embedding": batch}),
            "descend": Exchange({"gradient": batch}),
            "end_alignment": Exchange(),
        }


class LayerTraining:
    """One participant's side. An epoch's rows and dropout masks are drawn before it starts, and a
    cursor walks through them, so that a step needs neither the host nor a generator."""

    def __init__(self, node: Node, settings: ContrastiveSettings) -> None:
        self.features, self.settings = node.shared_features, settings
        with seeded(node.seed, "ce", node.position):
            layer = ConsensusLayer(self.features.shape[1], settings.width, settings.dropout)
        self.layer = layer.to(node.processor)
        self.optimiser = Adam(layer.parameters(), settings.weight_decay)
        samples = len(self.features)
        shape = (steps_an_epoch(samples, settings), min(samples, settings.batch_size))
        self.rows = torch.zeros(shape, dtype=torch.long, device=node.processor)
        self.kept = self.rows.new_zeros((*shape, settings.width), dtype=torch.bool)
        self.cursor = self.rows.new_zeros(1)

    def begin_epoch(self, seed: int, epoch: int) -> None:
        settings, processor = self.settings, self.rows.device
        self.rows.copy_(rows_of_epoch(len(self.features), settings, seed, epoch))
        self.kept.copy_(torch.rand(self.kept.shape, device=processor) >= settings.dropout)
        self.cursor.zero_()
        anneal(self.optimiser, settings, epoch)

    def embed(self) -> Tensor:
        rows, kept = (drawn.index_select(0, self.cursor)[0] for drawn in (self.rows, self.kept))
        self.cursor += 1
        embedding: Tensor = self.layer(self.features.index_select(0, rows), kept)
        self.embedding = embedding
        return embedding

    def descend(self, gradient: Tensor) -> None:
        self.embedding.backward(gradient)
        del self.embedding
        self.optimiser.step()
        self.optimiser.zero_grad()
