"""What the baselines share in which a device answers with the class of the nearest prototype."""

from abc import abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from cefi.core.storage import Array
from cefi.methods.common.copy_settings import PrototypeSettings
from cefi.methods.common.discriminant import NEVER
from cefi.methods.common.own_copy import SharingMeans
from cefi.methods.common.whitening import affine
from cefi.protocol.guard import Exchange, Exchanges
from cefi.protocol.messages import Message
from cefi.protocol.method import Answer, Method, operation
from cefi.protocol.peers import Peers


class Approaching(SharingMeans):
    """In each round, the devices pull their representations towards the leader's prototypes."""

    options: PrototypeSettings

    @abstractmethod
    def prototypes(self, centres: Tensor, counts: Tensor, round_: int) -> Tensor:
        """`[C, W]`, from the devices' means `[K, C, W]` and their counts `[K, C]`."""

    def play(self, round_: int, peers: Peers) -> None:
        centres, counts = self.gathered(round_, peers)
        prototypes = self.prototypes(centres, counts, round_)
        peers.ask_all("approach", {"prototypes": prototypes, "class_counts": counts.sum(0)}, round_)

    @operation
    def approach(self, message: Message) -> None:
        copy, prototypes = self.copy, message["prototypes"]

        def loss() -> Tensor:
            inputs, labels = copy.batch(copy.own, copy.labels)
            found = copy.represent(inputs)
            pull = self.options.weight * mse_loss(found, prototypes[labels])
            return cross_entropy(copy.model[-2:](found), labels) + pull

        copy.train(loss)
        if message.round == self.options.rounds - 1:
            # The nearest prototype is the one with the highest p . h - |p|^2 / 2.
            copy.layer[3] = nearest = affine(torch.zeros_like(prototypes[0]), prototypes.T)
            biases = -prototypes.square().sum(1) / 2
            nearest.bias.copy_(biases.where(message["class_counts"] > 0, NEVER))

    def assumed_counts(self, answer: Answer | None, peers: Peers) -> Array:
        return Method.assumed_counts(self, answer, peers)

    def messages(self) -> Exchanges:
        return {"approach": Exchange(self.means_shape(), rounds=self.options.rounds)}
