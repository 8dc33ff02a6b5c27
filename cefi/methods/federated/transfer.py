"""A round of Fed-ET (Algorithm 1): small clients teach a large server, which teaches them back."""

from collections import defaultdict

import torch
from torch import Tensor

from cefi.methods.federated.loss import consensus_targets, divergence, server_loss
from cefi.methods.federated.rounds import SERVER, Federated, RunningMean
from cefi.models.training import infer, snapshot


class EnsembleTransfer(Federated):
    """With `trainer.uniform`, the server distils the clients' plain mean, in FedDF's style."""

    def play(self, round_: int) -> None:
        drawn = self.draw(len(self.public), self.settings.server_steps, round_, SERVER)
        unique, order = drawn.unique(return_inverse=True)
        public = self.public[unique]
        client_logits, means = self.train_clients(public, round_)
        self.distil(public, client_logits, order, round_)
        self.hand_back(means)

    def train_clients(self, public: Tensor, round_: int) -> tuple[Tensor, dict[str, RunningMean]]:
        """Step 1. The server runs each returned model on `public`, which no client sees."""
        starts = {name: snapshot(model) for name, model in self.small.items()}
        means: dict[str, RunningMean] = defaultdict(RunningMean)
        representation, logits = RunningMean(), []
        for index in self.sample(round_):
            name = self.clients[index].architecture
            model = self.small[name]
            means[name].add(self.client_turn(model, starts[name], index, round_))
            representation.add(model.representation.state_dict())
            logits.append(infer(model, public))
        representation.load_into(self.server.representation)
        return torch.stack(logits), means

    def distil(self, public: Tensor, client_logits: Tensor, order: Tensor, round_: int) -> None:
        """Step 2, on the rows `order` of `public`."""
        settings, uniform = self.settings, self.trainer.uniform
        consensus, dissent = consensus_targets(client_logits, uniform, settings.renormalise_dissent)
        weight = settings.diversity_weight if self.trainer.diversity else 0

        def loss(batch: Tensor) -> Tensor:
            rows = order[batch]
            logits = self.server(public[rows])
            if uniform:
                return divergence(consensus[rows], logits.log_softmax(1))
            return server_loss(logits, consensus[rows], dissent[rows], weight)

        self.train(self.server, loss, len(order), round_, SERVER)

    def hand_back(self, means: dict[str, RunningMean]) -> None:
        """Step 3. An architecture that no client trained keeps its body."""
        for name, model in self.small.items():
            if name in means:
                means[name].load_into(model)
            model.representation.load_state_dict(self.server.representation.state_dict())
