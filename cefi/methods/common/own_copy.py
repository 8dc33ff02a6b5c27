"""What the baselines share in which each device trains a model of its own, round after round."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cefi.core.draws import seeded
from cefi.core.seeds import derive
from cefi.core.settings import AugmentSettings
from cefi.core.storage import Array
from cefi.methods.common import probes
from cefi.methods.common.copy_settings import CopySettings
from cefi.methods.common.discriminant import class_sums, means
from cefi.methods.common.stored_layers import blank_for
from cefi.methods.rules import as_array
from cefi.models.augmentation import augmented
from cefi.models.layers import Perceptron
from cefi.models.training import Curve, infer
from cefi.protocol.guard import Exchange, Exchanges, Shape
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import Answer, Method, operation
from cefi.protocol.node import Node
from cefi.protocol.peers import Peers


class OwnCopy:
    """A new classifier on a device's features. Where it may, a copy of the head learns too.

    Attributes:
        own, shared: the samples, as `model` takes them.
        represent: `model` up to the classifier's hidden layer, which has one width at all devices.
    """

    def __init__(
        self, node: Node, settings: CopySettings, augment: AugmentSettings, with_shared: bool
    ) -> None:
        me, records = node.me, node.me.records()
        self.node, self.settings, self.curve = node, settings, Curve()
        self.labels, self.augment = node.columns[records.labels], AugmentSettings()
        own = me.features(records.inputs)
        shared = node.shared_features if with_shared else own
        self.scale = probes.scaling(own, shared, me.has_learnt_features)
        self.own, self.shared, self.head = self.scale(own), self.scale(shared), None
        sizes = self.own.shape[1], settings.width, len(node.classes)
        with seeded(node.seed, "copy", node.position):
            self.layer = Perceptron(*sizes, settings.dropout).to(node.processor)
        self.model = nn.Sequential(*self.layer)
        self._train(self.own_loss, probes.steps_for(len(own), settings), settings)
        if me.may_tune_head:
            self.head, self.augment = me.head_copy().to(node.processor), augment
            self.model = nn.Sequential(self.head, nn.Flatten(), self.scale, *self.layer)
            self.own = me.packed(records.inputs)
            self.shared = me.packed(me.shared) if with_shared else self.own
        self.represent = self.model[:-2]

    def batch(self, samples: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        rows = probes.draw(len(samples), self.settings.batch_size // 2, samples.device)
        return augmented(samples[rows], self.augment), targets[rows]

    def own_loss(self) -> Tensor:
        inputs, labels = self.batch(self.own, self.labels)
        return cross_entropy(self.model(inputs), labels)

    def train(self, loss: Callable[[], Tensor], steps: int | None = None) -> None:
        in_round = self.settings.model_copy(update={"lr": self.settings.round_lr})
        self._train(loss, steps or self.settings.round_steps, in_round)

    def _train(self, loss: Callable[[], Tensor], steps: int, settings: CopySettings) -> None:
        node = self.node
        seed = derive(node.seed, "copy", node.position, len(self.curve))
        self.curve += probes.train(
            self.model, loss, steps, settings, seed, f"device {node.position}'s model"
        )


class Copying(Method):
    """A subclass's `play` is one round."""

    options: CopySettings

    def fit(self, peers: Peers) -> None:
        for round_ in range(self.options.rounds):
            self.play(round_, peers)
        peers.ask_all("keep_copy")

    @abstractmethod
    def play(self, round_: int, peers: Peers) -> None: ...

    @cached_property
    def copy(self) -> OwnCopy:
        with_shared = self.spec.rests_on_shared_set
        return OwnCopy(self.node, self.options, self.settings.augment, with_shared)

    @operation
    def keep_copy(self, message: Message) -> None:
        node, copy = self.node, self.copy
        node.layers = {"output": probes.folded(copy.scale, copy.layer)}
        node.layers |= {"head": copy.head} if copy.head else {}
        node.curves[f"device {node.position}"] = copy.curve
        del self.copy

    def query(self, inputs: Any, peers: Peers) -> Tensor:
        layers = self.node.layers
        return infer(layers["output"], self.node.me.features(inputs, layers.get("head")))

    def blank(self, name: str, state: Tensors) -> nn.Module:
        return self.node.me.head_copy() if name == "head" else blank_for(state)

    def assumed_counts(self, answer: Answer | None, peers: Peers) -> Array:
        return as_array(self.node.class_counts)

    def messages(self) -> Exchanges:
        return {"keep_copy": Exchange()}


class SharingMeans(Copying):
    """A method whose rounds start from the devices' mean representations of their classes."""

    def gathered(self, round_: int, peers: Peers) -> tuple[Tensor, Tensor]:
        """The means `[K, C, W]`, and their counts `[K, C]`."""
        replies = peers.ask_all("tell_means", round=round_).values()
        centres, counts = (torch.stack([reply[k] for reply in replies]) for k in self.means_shape())
        return centres, counts

    @operation
    def tell_means(self, message: Message) -> Tensors:
        copy = self.copy
        found = infer(copy.represent, copy.own)
        counts, sums = class_sums(found, copy.labels, len(self.node.classes))
        return {"prototypes": means(counts, sums).float(), "class_counts": counts.float()}

    def means_shape(self) -> dict[str, Shape]:
        sides = len(self.node.classes), self.options.width
        return {"prototypes": Shape(sides), "class_counts": self.per_class()}

    def messages(self) -> Exchanges:
        return {"tell_means": Exchange(reply=self.means_shape(), rounds=self.options.rounds)}
