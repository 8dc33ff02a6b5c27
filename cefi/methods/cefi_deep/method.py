"""`cefi_deep`: the participants learn their features together, and still send only scores.

A head that was trained on three classes does not tell the others apart. So each trains a copy of
its whole network: first on the density-ratio loss, and then on the pooled answers, which are pooled
anew after every round.
"""

from collections.abc import Callable
from math import ceil

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from cefi.core.draws import seeded
from cefi.core.progress import tracked
from cefi.core.seeds import derive
from cefi.methods.catalogue import Settings
from cefi.methods.cefi_deep.spec import SPEC
from cefi.methods.common import probes
from cefi.methods.common.local_tensors import LocalTensors
from cefi.methods.common.pooling import ratios
from cefi.methods.common.pooling.method import Pooled, Student
from cefi.methods.count_rules import prior_shift
from cefi.methods.rules import as_array
from cefi.models.augmentation import augmented
from cefi.models.layers import Dropout, Perceptron
from cefi.models.training import Curve, Learner, cosine, infer
from cefi.protocol.guard import Exchange, Exchanges
from cefi.protocol.messages import Message, Tensors
from cefi.protocol.method import operation
from cefi.protocol.node import Node
from cefi.protocol.peers import Peers

LEAST = 1e-20  # of a probability, before its logarithm


class Deep(Pooled):
    """One whose head may not be trained does as under `cefi_plus`, and learns the last answers."""

    spec = SPEC
    network: "Network | None" = None

    def fit(self, peers: Peers) -> None:
        scores, counts = self.pool(peers)
        shares = counts / counts.sum(0).clamp(min=LEAST)
        for round_ in tracked(range(self.settings.deep.rounds - 1), "rounds"):
            replies = peers.ask_all("revise", self._lesson(scores, counts), round_).values()
            votes = shares[:, None] * torch.stack([reply["scores"] for reply in replies])
            scores = votes.sum(0).clamp(min=LEAST).log()
        peers.ask_all("learn", self._lesson(scores, counts))

    def _lesson(self, scores: Tensor, counts: Tensor) -> Tensors:
        """Held to the federation's mix of classes, or a strong class would grow in each round."""
        sharp, total = self.settings.deep.sharpening * scores, counts.sum(0)
        shift = torch.from_numpy(prior_shift(as_array(sharp), as_array(total))).to(sharp)
        return {"scores": (sharp + shift).softmax(1).to(counts), "class_counts": total}

    @operation
    def score(self, message: Message) -> Tensors:
        told = super().score(message)
        if not self.node.me.may_tune_head:
            return told
        self.network = Network(self.node, self.local, self.settings)
        # The teacher's scores are cross-fitted, and the network's rest on better features.
        return {**told, "scores": (told["scores"] + self.network.log_ratios()) / 2}

    @operation
    def revise(self, message: Message) -> Tensors:
        if not self.network:
            return {"scores": message["scores"]}
        self.network.study(message["scores"], message["class_counts"])
        return {"scores": self.network.logits()[:, :-1].softmax(1)}

    def study(self, student: Student) -> Curve:
        if not (network := self.network):
            return super().study(student)
        network.study(student.answers, student.pooled_counts)
        self.node.layers |= network.layers()
        self.network = None
        return network.curve

    def messages(self) -> Exchanges:
        revised, rounds = {"scores": self.per_shared_sample()}, self.settings.deep.rounds - 1
        return {"revise": Exchange(self.lesson(), revised, rounds=rounds)}


class Network:
    """A copy of one participant's head, with a new classifier. Its last logit is the background."""

    def __init__(self, node: Node, local: LocalTensors, settings: Settings) -> None:
        me, deep = node.me, settings.deep
        self.node, self.settings, self.augment = node, deep, settings.augment
        self.own, self.shared = me.packed(me.records().inputs), me.packed(me.shared)
        self.labels, self.counts = local.own.labels, local.class_counts
        self.seed, self.curve = derive(node.seed, "deep", node.position), Curve()
        classes, width = len(self.counts), local.features.shape[1]
        with seeded(self.seed, "layer"):
            self.classifier = Perceptron(width, deep.width, classes + 1, deep.dropout)
        self.head, self.norm = me.head_copy(), nn.BatchNorm1d(width, affine=False)
        layers = (self.head, nn.Flatten(), self.norm, Dropout(deep.dropout), self.classifier)
        self.model = nn.Sequential(*layers).to(node.processor)
        # What changes between rounds stays in place, so that one CUDA graph serves them all.
        self.answers, self.skew = torch.zeros_like(local.logits), torch.zeros_like(self.counts)
        self.student, self.rounds_done = self._learner(self._student_loss), 0

    def log_ratios(self) -> Tensor:
        self._train(self._learner(self._ratio_loss), self.settings.ratio_passes, 0, 1)
        logits = self.logits()
        return ratios.floored(logits[:, :-1] - logits[:, -1:], self.counts)

    def study(self, answers: Tensor, pooled_counts: Tensor) -> None:
        """One round. The learning rate follows one cosine over all of them."""
        self.answers.copy_(answers)
        everyones = pooled_counts.clamp(min=1) / pooled_counts.sum()
        # Halfway between the own mix and the federation's, so own samples push on all classes.
        self.skew.copy_((self.counts / self.counts.sum() / everyones).log1p())
        self._train(self.student, self.settings.passes, self.rounds_done, self.settings.rounds)
        self.rounds_done += 1

    def logits(self) -> Tensor:
        return infer(self.model, self.shared)

    def layers(self) -> dict[str, nn.Module]:
        """Gives the layers to store: the norm folded into the classifier, and no background."""
        mean, variance = self.norm.running_mean, self.norm.running_var
        first, *_, last = self.classifier.requires_grad_(False)
        assert mean is not None and variance is not None
        assert isinstance(first, nn.Linear) and isinstance(last, nn.Linear)
        first.weight.mul_((variance + self.norm.eps).rsqrt())
        first.bias.sub_(first.weight @ mean)
        last.weight, last.bias = nn.Parameter(last.weight[:-1]), nn.Parameter(last.bias[:-1])
        return {"head": self.head, "output": self.classifier}

    def _learner(self, loss: Callable[[], Tensor]) -> Learner:
        half = self.node.me.takes_half
        return Learner(self.model, lambda _: loss(), self.settings.weight_decay, half)

    def _train(self, learner: Learner, passes: float, part: int, parts: int) -> None:
        """One of `parts` equal stretches of a schedule that makes `passes` over the samples."""
        deep, what = self.settings, f"device {self.node.position}'s network"
        passes *= deep.longer_if_augmented if self.augment.is_on else 1
        samples = (len(self.own) + len(self.shared)) / 2
        steps = max(samples * passes / deep.batch_size, deep.min_steps) / parts / probes.PHASES
        for phase in range(probes.PHASES):
            progress = (part + (phase + 0.5) / probes.PHASES) / parts
            learner.optimiser.lr.fill_(cosine(deep.lr, 0, progress))
            loss = learner.epoch(2 * ceil(steps), 2, self.seed, len(self.curve), what)
            self.curve.append({"loss": loss})

    def _batch(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits and labels of own samples; logits and row numbers of shared ones."""
        size, processor = self.settings.batch_size, self.node.processor
        ours, theirs = (probes.draw(len(part), size, processor) for part in (self.own, self.shared))
        inputs = augmented(torch.cat([self.own[ours], self.shared[theirs]]), self.augment)
        own, shared = self.model(inputs).float().chunk(2)
        return own, self.labels[ours], shared, theirs

    def _ratio_loss(self) -> Tensor:
        own, labels, shared, _ = self._batch()
        shares = pad(probes.log_shares(self.counts), (0, 1))
        background = torch.full_like(labels, len(self.counts))
        return cross_entropy(own + shares, labels) + cross_entropy(shared + shares, background)

    def _student_loss(self) -> Tensor:
        own, labels, shared, rows = self._batch()
        pooled = cross_entropy(shared[:, :-1], self.answers[rows])
        return pooled + cross_entropy(own[:, :-1] + self.skew, labels)
