"""What every federated trainer shares: the model's shape, client sampling, and a client's turn."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cefi.core.draws import seeded
from cefi.core.recipes import Trainer
from cefi.core.seeds import derive
from cefi.core.settings import Settings, Training
from cefi.methods.channel import Channel
from cefi.models.layers import Classifier
from cefi.models.local import HeadBuilder
from cefi.models.training import State, cosine, fit, infer

SERVER = -1


class FederatedModel(nn.Module):
    """Any head, ending in a representation layer whose shape all the models share."""

    def __init__(self, head: HeadBuilder, public: Tensor, classes: int, settings: Settings) -> None:
        super().__init__()
        width = settings.fed_et.representation_width
        body = head(public, settings.model).to(public.device)
        features = infer(body, public[:1]).shape[1]
        self.body = nn.Sequential(body, nn.Linear(features, width), nn.ReLU())
        self.representation = Classifier(width, width, classes, dropout=0)
        self.to(public.device)

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.representation(self.body(inputs))
        return logits


@dataclass(frozen=True)
class Client:
    """`rows` index the one tensor of samples, so that more clients take no more memory."""

    architecture: str
    rows: Tensor


class RunningMean:
    """A mean of model states that holds one state at a time. BatchNorm's buffers count too."""

    def __init__(self) -> None:
        self._sums: State = {}
        self._weight = 0.0

    def add(self, state: Mapping[str, Tensor], weight: float = 1) -> None:
        for name, value in state.items():
            self._sums[name] = self._sums.get(name, 0) + weight * value.double()
        self._weight += weight

    def load_into(self, model: nn.Module) -> None:
        mean = {name: total / self._weight for name, total in self._sums.items()}
        model.load_state_dict(mean)


class Federated:
    """A server and its clients. A subclass says what a round is."""

    def __init__(
        self,
        heads: Mapping[str, HeadBuilder],
        server_head: HeadBuilder,
        clients: Sequence[Client],
        inputs: Tensor,
        labels: Tensor,
        public: Tensor,
        classes: int,
        settings: Settings,
        trainer: Trainer,
        seed: int,
    ) -> None:
        self.clients, self.inputs, self.labels, self.public = clients, inputs, labels, public
        self.settings, self.trainer, self.seed = settings.fed_et, trainer, seed
        self.channel = Channel()

        def build(head: HeadBuilder, *purpose: str | int) -> FederatedModel:
            with seeded(seed, *purpose):
                return FederatedModel(head, public, classes, settings)

        self.server = build(server_head, "server")
        self.small = {name: build(heads[name], "small", i) for i, name in enumerate(heads)}
        self.models = nn.ModuleList([self.server, *self.small.values()])

    def play(self, round_: int) -> None:
        raise NotImplementedError

    def sample(self, round_: int) -> list[int]:
        """Uniformly, without replacement; all the clients if there are too few."""
        with seeded(self.seed, "sample", round_):
            return torch.randperm(len(self.clients))[: self.settings.clients_per_round].tolist()

    def draw(self, count: int, steps: int, *purpose: str | int) -> Tensor:
        """Row numbers for `steps` batches, cycling through the rows where they are too few."""
        wanted = steps * self.settings.batch_size
        with seeded(self.seed, "draw", *purpose):
            passes = [torch.randperm(count) for _ in range(math.ceil(wanted / count))]
        return torch.cat(passes)[:wanted].to(self.public.device)

    def train(
        self, model: nn.Module, loss: Callable[[Tensor], Tensor], count: int, round_: int, who: int
    ) -> None:
        """One pass with a fresh Adam. The learning rate follows a cosine over the rounds."""
        settings = self.settings
        lr = cosine(settings.lr, settings.final_lr, round_ / settings.rounds)
        training = Training(
            epochs=1, batch_size=settings.batch_size, lr=lr, weight_decay=settings.weight_decay
        )
        what = f"{'the server' if who == SERVER else f'client {who}'} in round {round_ + 1}"
        fit(model, loss, count, training, derive(self.seed, "train", round_, who), what)

    def client_turn(self, model: nn.Module, start: State, index: int, round_: int) -> State:
        """Send `start` to a client, which trains it in `model` and sends the result back."""
        model.load_state_dict(self._send(start, SERVER, index))
        own = self.clients[index].rows
        drawn = own[self.draw(len(own), self.settings.client_steps, round_, index)]

        def loss(rows: Tensor) -> Tensor:
            return cross_entropy(model(self.inputs[drawn[rows]]), self.labels[drawn[rows]])

        self.train(model, loss, len(drawn), round_, index)
        return self._send(model.state_dict(), index, SERVER)

    def _send(self, state: Mapping[str, Tensor], sender: int, receiver: int) -> State:
        return {
            name: self.channel.send("parameters", value, sender, receiver)
            for name, value in state.items()
        }
