"""Our training against the plain rendering, with the accuracy or loss that each reaches."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import torch
from torch import Tensor, nn

from benchmarks import plain
from benchmarks.measure import fashion_mnist, multiply, race, timed, views
from benchmarks.views import Alignment, aligned
from cefi import Device, Federation, combine
from cefi.core.settings import LocalSettings, ModelSettings
from cefi.methods.catalogue import Settings
from cefi.methods.cefi.contrastive import Contrastive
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

    def align() -> Alignment:
        return aligned(Contrastive, features, settings)[0]

    speed, loss, ours = race(lambda: plain.train_ce(features, epochs)[1], align, 5)
    yield f"{speed:.2f}x plain, at a loss of {ours.curve[-1]['loss']:.3f} against {loss:.3f}"
    # A sample's products. The first layer passes no gradient back to its input.
    operations = epochs * 19 * 3 * 512 * 2 * 256 * (2 * 576 + 3 * 256 + 3 * 512)
    yield f"{race(partial(multiply, operations), align, 5)[0]:.0%} of the matrix-multiply rate"


def cooperation(data_dir: Path) -> Iterator[str]:
    """Disjoint Fashion-MNIST with 10,000 shared samples, from briefly trained local models."""
    images, labels = fashion_mnist(data_dir)
    shared, queries, devices, heads = images[40_000:50_000], images[HELD_OUT], [], []
    for classes in ((0, 1, 2), (3, 4, 5), (6, 7, 8, 9)):
        rows = torch.isin(labels[:40_000], torch.tensor(classes)).nonzero()[:, 0]
        model, data = _local(images[rows], labels[rows]), (images[rows], labels[rows])
        devices.append(Device(model.head, model.tail, range(10), data=data, tune_head=True))
        heads.append(model.head)

    def plain_cefi() -> tuple[nn.ModuleList, list[nn.Module]]:
        views, logits = zip(*(d.features_and_logits(shared) for d in devices), strict=True)
        ce, _ = plain.train_ce(list(views), 100)
        triples = zip(ce, views, logits, strict=True)
        return ce, [plain.train_co(infer(layer, view), own) for layer, view, own in triples]

    slow, (ce, co) = timed(plain_cefi)
    embedding = infer(ce[0], infer(heads[0], queries))
    answers = combine(torch.stack([infer(layer, embedding) for layer in co]))
    yield f"plain CE-FI: {slow:.0f} s, accuracy {_accuracy(answers, labels)} from origin 0"

    for name, changes in {"cefi_plus": {}, "with frozen heads": {"head_steps": 0}}.items():
        federation = Federation(
            devices, "cefi_plus", settings={"pooled": changes}, compute_on="cpu"
        )
        fast, _ = timed(partial(federation.fit, shared))
        answers = torch.from_numpy(federation.predict(queries).labels)
        yield f"{name}: {slow / fast:.1f}x ({fast:.0f} s), accuracy {_accuracy(answers, labels)}"
