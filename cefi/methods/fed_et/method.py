"""A round of Fed-ET (Algorithm 1): small clients teach a large server, which teaches them back."""

from collections import defaultdict
from functools import cached_property

import torch
from torch import Tensor, nn

from cefi.core.draws import seeded
from cefi.methods.common.federated.model import FederatedModel, RoundTrainer, RunningMean, draw
from cefi.methods.common.federated.rounds import Federated, weight_of
from cefi.methods.fed_et.loss import consensus_targets, divergence, server_loss
from cefi.models.training import infer
from cefi.protocol.node import SERVER
from cefi.protocol.peers import Peers


class EnsembleTransfer(Federated):
    """Fed-ET. With the option `uniform`, it distils the clients' plain mean, in FedDF's style."""

    @property
    def architectures(self) -> tuple[str, ...]:
        return self.training.clients or ("scratch",)

    def architecture(self, client: int) -> str:
        return self.architectures[client % len(self.architectures)]

    @cached_property
    def small(self) -> dict[str, FederatedModel]:
        models = {}
        for index, head in enumerate(dict.fromkeys(self.architectures)):
            with seeded(self.node.seed, "small", index):
                models[head] = self.build(head, self.public)
        return models

    @property
    def models(self) -> nn.ModuleList:
        return nn.ModuleList([self.server, *self.small.values()])

    def play(self, round_: int, peers: Peers) -> None:
        settings = self.training
        wanted = settings.server_steps * settings.batch_size
        drawn = draw(len(self.public), wanted, self.node.seed, round_, SERVER)
        unique, order = drawn.to(self.node.processor).unique(return_inverse=True)
        public = self.public[unique]
        client_logits, means = self.train_clients(public, round_, peers)
        self.taught = unique, self.distil(public, client_logits, order, round_).argmax(1)
        self.hand_back(means)

    def train_clients(
        self, public: Tensor, round_: int, peers: Peers
    ) -> tuple[Tensor, dict[str, RunningMean]]:
        """Step 1. The server runs each returned model on `public`."""
        means: dict[str, RunningMean] = defaultdict(RunningMean)
        representation, logits = RunningMean(), []
        for client, reply in self.turns(round_, peers, lambda k: self.small[self.architecture(k)]):
            head, state = self.architecture(client), reply.under("parameters")
            model = self.small[head]
            model.load_state_dict(state)
            means[head].add(state, weight_of(reply))
            representation.add(model.representation.state_dict(), weight_of(reply))
            logits.append(infer(model, public))
        representation.load_into(self.server.representation)
        return torch.stack(logits), means

    def distil(self, public: Tensor, client_logits: Tensor, order: Tensor, round_: int) -> Tensor:
        """Step 2, on the rows `order` of `public`. Gives the consensus."""
        renormalise = self.options.diversity and self.training.renormalise_dissent
        targets = consensus_targets(client_logits, self.options.uniform, renormalise)
        samples = [column[order] for column in (public, *targets)]
        self.server_trainer.take(samples, self.node.seed, round_, SERVER, "the server")
        return targets[0]

    @cached_property
    def server_trainer(self) -> RoundTrainer:
        settings = self.training
        own = {"optimiser": "adam", "lr": settings.server_lr} if settings.server_lr else {}
        return self.trainer_for(
            self.server, settings.server, self.loss, settings.model_copy(update=own)
        )

    def loss(self, logits: Tensor, consensus: Tensor, dissent: Tensor) -> Tensor:
        if self.options.uniform:
            return divergence(consensus, logits.log_softmax(1))
        weight = self.training.diversity_weight if self.options.diversity else 0
        return server_loss(logits, consensus, dissent, weight)

    def hand_back(self, means: dict[str, RunningMean]) -> None:
        """Step 3. An architecture that no client trained keeps its body."""
        for head, model in self.small.items():
            if head in means:
                means[head].load_into(model)
            model.representation.load_state_dict(self.server.representation.state_dict())
