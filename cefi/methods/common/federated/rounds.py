"""What every federated trainer shares: client sampling, a client's turn, and the last hand-out."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cefi.core import registry
from cefi.core.draws import Discarding, seeded
from cefi.core.hardware import check_bf16
from cefi.core.progress import tracked
from cefi.methods.common.federated.model import FederatedModel, RoundTrainer, draw
from cefi.methods.common.federated.spec import FEDERATED, FedEtSettings, Trainer
from cefi.methods.common.probes import log_shares
from cefi.models.local import head_builder
from cefi.models.training import infer
from cefi.protocol.guard import SIZE, Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors, as_kind
from cefi.protocol.method import Method, operation
from cefi.protocol.peers import Peers

MODALITIES = {3: "series", 4: "image"}  # by the number of dimensions


def client_loss(logits: Tensor, labels: Tensor, log_shares: Tensor | float = 0) -> Tensor:
    """Adds the client's label shares, so that it does not unlearn the classes that it lacks."""
    return cross_entropy(logits + log_shares, labels)


def weight_of(reply: Message) -> int:
    return int(reply.tensors.get("sizes", 1))


class Watcher(Protocol):
    """What the benchmark puts beside the server, to score it and to keep checkpoints."""

    def resume(self, peers: Peers) -> int:
        """Loads the server's `models` from any checkpoint, and gives the rounds that are done."""

    def after(self, round_: int, peers: Peers) -> None: ...


class Federated(Method):
    """A server trains one model with its clients. A subclass says what a round is.

    Architectures are settings, which all know. Of a participant, only its data are used.

    Attributes:
        taught: the last round's rows of the public set, and its teachers' labels for them.
    """

    Options = Trainer
    spec = FEDERATED
    watcher: Watcher | None = None
    taught: tuple[Tensor, Tensor] | None = None

    # At the server.

    def fit(self, peers: Peers) -> None:
        done = self.watcher.resume(peers) if self.watcher else 0
        for round_ in tracked(range(done, self.training.rounds), "rounds"):
            self.play(round_, peers)
            if self.watcher:
                self.watcher.after(round_, peers)
        final = as_kind("parameters", self.server.state_dict())
        peers.ask(dict.fromkeys(peers.members, Message("keep_model", final, read_only=True)))

    @abstractmethod
    def play(self, round_: int, peers: Peers) -> None:
        """One round."""

    @cached_property
    def server(self) -> FederatedModel:
        with seeded(self.node.seed, "server"):
            return self.build(self.training.server, self.public)

    @property
    def models(self) -> nn.ModuleList:
        """All that the server carries from round to round."""
        return nn.ModuleList([self.server])

    def turns(
        self, round_: int, peers: Peers, model_of: Callable[[int], nn.Module]
    ) -> Iterator[tuple[int, Message]]:
        """Sampled clients, uniformly and without replacement, with what each sends back."""
        with seeded(self.node.seed, "sample", round_):
            order = torch.randperm(len(peers.members))[: self.training.clients_per_round]
        starts = {
            client: as_kind("parameters", model_of(client).state_dict())
            for client in (peers.members[index] for index in order.tolist())
        }
        asked = {k: Message("train", start, round_, read_only=True) for k, start in starts.items()}
        return iter(peers.ask(asked).items())

    # Anywhere.

    @property
    def training(self) -> FedEtSettings:
        found: FedEtSettings = self.settings.fed_et
        return found

    @cached_property
    def public(self) -> Tensor:
        return self.node.me.packed(self.node.me.shared)

    @property
    def tells_size(self) -> bool:
        """Whether a client says how many samples it has, for the server to weigh its model by."""
        return self.training.weigh_by_size

    @abstractmethod
    def architecture(self, client: int) -> str:
        """The head that a client trains."""

    def build(self, head: str, examples: Tensor) -> FederatedModel:
        builder = head_builder(
            head, self.node.me.modality or MODALITIES.get(examples.dim(), "vector")
        )
        return FederatedModel(builder, examples, len(self.node.classes), self.settings)

    def trainer_for(
        self, model: nn.Module, head: str, loss: Callable[..., Tensor], settings: FedEtSettings
    ) -> RoundTrainer:
        half = registry.trains_in_half(head, settings.precision, self.node.processor.type)
        if half:
            check_bf16(self.node.processor)
        return RoundTrainer(model, loss, settings, self.settings.augment, half)

    # At a client.

    @operation
    def train(self, message: Message) -> Tensors:
        node, settings, head = (
            self.node,
            self.training,
            self.architecture(self.node.position),
        )
        if head not in node.host.model_cache:
            model = self.build(head, self.public)
            node.host.model_cache[head] = self.trainer_for(model, head, client_loss, settings)
        turns: RoundTrainer = node.host.model_cache[head]
        turns.model.load_state_dict(message.under("parameters"))

        records, wanted = node.me.records(), settings.client_steps * settings.batch_size
        rows = draw(len(records.labels), wanted, node.seed, message.round, node.position)
        samples = [node.me.packed(records.inputs)[rows], node.columns[records.labels[rows]]]
        if settings.balanced_clients:
            counts = node.columns[records.labels].bincount(minlength=len(node.classes))
            samples.append(log_shares(counts).expand(wanted, -1))
        turns.take(samples, node.seed, message.round, node.position, f"client {node.position}")
        size = {"sizes": torch.tensor(len(records.labels))} if self.tells_size else {}
        return as_kind("parameters", turns.model.state_dict()) | size

    @operation
    def keep_model(self, message: Message) -> None:
        self.node.tensors["example"] = torch.zeros_like(self.public[:2])
        self.node.layers["model"] = self.loaded_layer("model", message.under("parameters"))
        del self.public

    def loaded_layer(self, name: str, state: Tensors) -> nn.Module:
        """Loads a layer without copying, so that a hundred clients in one process share it.
        Their sizes may differ from the blank's, as a vocabulary's does."""
        with Discarding():
            model = self.build(self.training.server, self.node.tensors["example"])
        for key, tensor in model.state_dict(keep_vars=True).items():
            tensor.data = state[key].to(tensor.device)
        return model.eval().requires_grad_(False)

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        return infer(self.node.layers["model"], self.node.me.packed(inputs))

    def messages(self) -> Exchanges:
        settings = self.training

        def train(client: int) -> Exchange:
            model = self._shapes(self.architecture(client))
            size = {"sizes": SIZE} if self.tells_size else {}
            return Exchange(model, model | size, rounds=settings.rounds)

        return {"train": train, "keep_model": lambda _: Exchange(self._shapes(settings.server))}

    def _shapes(self, head: str) -> dict[str, Shape]:
        with Discarding():
            state = as_kind("parameters", self.build(head, self.public).state_dict())
        return {name: Shape(tuple(value.shape), value.dtype) for name, value in state.items()}
