"""Our training against the plain rendering, with the accuracy or loss that each reaches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import torch
from torch import Tensor, nn

from benchmarks import plain
from benchmarks.measure import fashion_mnist, multiply, race, timed, views
from cefi import combine
from cefi.core.settings import LocalSettings, ModelSettings, Settings
from cefi.methods import contrastive, pooled, ratios
from cefi.methods.channel import PrivateChannel
from cefi.methods.members import Member, Output, OwnData, TunableHead
from cefi.models.heads import cnn
from cefi.models.local import LocalModel, train_local
from cefi.models.training import infer

HELD_OUT = slice(55_000, None)


def _accuracy(predicted: Tensor, labels: Tensor) -> str:
    return f"{(predicted == labels[HELD_OUT]).float().mean():.3f}"


def _local(images: Tensor, labels: Tensor, seed: int = 0) -> LocalModel:
    model = LocalModel(cnn, images, 10, ModelSettings())
    train_local(model, images, labels, LocalSettings(epochs=1, validation_fraction=0), seed)
    return model


def local_epoch(data_dir: Path) -> Iterator[str]:
    images, labels = fashion_mnist(data_dir)
    own = images[:12_800], labels[:12_800]
    normalised, speeds, accuracies = (images[HELD_OUT] / 255 - 0.29) / 0.35, [], []
    # One epoch's accuracy varies by 0.02 with the seed.
    for seed in range(5):
        slow, theirs = timed(partial(plain.train_cnn, plain.Images(*own)), seed=seed)
        fast, ours = timed(partial(_local, *own, seed), seed=seed)
        answers = torch.stack([infer(ours, images[HELD_OUT]), infer(theirs, normalised)])
        speeds.append(slow / fast)
        accuracies.append((answers.argmax(2) == labels[HELD_OUT]).float().mean(1))
    yield f"{median(speeds):.2f}x plain"
    spreads, means = torch.std_mean(torch.stack(accuracies), 0)
    both = (f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(means, spreads, strict=True))
    yield "accuracy {} against {}, over five seeds".format(*both)


def contrastive_epoch(data_dir: Path) -> Iterator[str]:
    features, epochs = views(10_000), 3
    settings = Settings.model_validate({"ce": {"epochs": epochs}})
    align = partial(contrastive.align, features, settings, PrivateChannel(), 0)
    speed, loss, ours = race(lambda: plain.train_ce(features, epochs)[1], align, 5)
    yield f"{speed:.2f}x plain, at a loss of {ours.curve[-1]['loss']:.3f} against {loss:.3f}"
    # A sample's products. The first layer passes no gradient back to its input.
    operations = epochs * 19 * 3 * 512 * 2 * 256 * (2 * 576 + 3 * 256 + 3 * 512)
    yield f"{race(partial(multiply, operations), align, 5)[0]:.0%} of the matrix-multiply rate"


def cooperation(data_dir: Path) -> Iterator[str]:
    """Disjoint Fashion-MNIST with 10,000 shared samples, from briefly trained local models."""
    images, labels = fashion_mnist(data_dir)
    shared, queries, members, heads = images[40_000:50_000], images[HELD_OUT], [], []
    for classes in ((0, 1, 2), (3, 4, 5), (6, 7, 8, 9)):
        rows = torch.isin(labels[:40_000], torch.tensor(classes)).nonzero()[:, 0]
        model = _local(images[rows], labels[rows])
        features, head = infer(model.head, shared), TunableHead(model.head, images[rows], shared)
        own = OwnData(infer(model.head, images[rows]), labels[rows], head)
        counts = labels[rows].bincount(minlength=10)
        members.append(Member(features, infer(model.tail, features), counts, own_data=own))
        heads.append(model.head)

    def plain_cefi() -> tuple[nn.ModuleList, list[nn.Module]]:
        ce, _ = plain.train_ce([member.features for member in members], 100)
        pairs = zip(ce, members, strict=True)
        return ce, [plain.train_co(infer(layer, m.features), m.logits) for layer, m in pairs]

    slow, (ce, co) = timed(plain_cefi)
    embedding = infer(ce[0], infer(heads[0], queries))
    answers = combine(torch.stack([infer(layer, embedding) for layer in co]))
    yield f"plain CE-FI: {slow:.0f} s, accuracy {_accuracy(answers, labels)} from origin 0"

    def plus(changes: dict[str, int]) -> list[Output]:
        settings = Settings.model_validate({"pooled": changes})
        fresh = [replace(member) for member in members]  # a member remembers its scaling
        return pooled.train(fresh, ratios.RATIO, "ratio", settings, PrivateChannel(), 0)

    for name, changes in {"cefi_plus": {}, "with frozen heads": {"head_steps": 0}}.items():
        fast, (first, *_) = timed(partial(plus, changes))
        answers = infer(first.layer, infer(first.head or heads[0], queries)).argmax(1)
        yield f"{name}: {slow / fast:.1f}x ({fast:.0f} s), accuracy {_accuracy(answers, labels)}"
