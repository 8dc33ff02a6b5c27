"""Partitions of private samples: `(request) -> owner[N]`, the device that holds each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.seeds import derive
from cefi.core.settings import PartitionSettings
from cefi.core.storage import Array
from cefi.data.catalogue import NATURAL
from cefi.data.partitions import layouts
from cefi.data.partitions.split import FEW_PERSONS


@dataclass(frozen=True)
class Request:
    """What a partition is given: the private samples' labels, and the number of devices."""

    labels: Array
    classes: int
    devices: int
    rng: np.random.Generator
    fine_labels: Array | None = None
    settings: PartitionSettings = PartitionSettings()  # noqa: RUF009 (frozen)
    groups: Array | None = None


def partition_rng(seed: int) -> np.random.Generator:
    return np.random.default_rng(derive(seed, "partition"))


def owners(request: Request, partition: Mapping[str, Any], persons: Array | None = None) -> Array:
    """Runs a partition's `function` on its other arguments, and refuses what cannot be trained.

    With `persons`, it deals out one sample of each, and their other samples follow. Real sites
    keep what they hold.
    """
    if persons is None or partition == NATURAL:
        owner = _dealt(request, partition)
    else:
        order = request.rng.permutation(len(persons))
        ids, firsts = np.unique(persons[order], return_index=True)
        try:
            owner = _dealt(_of_rows(request, order[firsts]), partition)[ids.searchsorted(persons)]
        except CefiError as error:
            raise CefiError(f"{error} (A person counts as one sample here.)") from error
    check_sizes(owner, range(request.devices), f" {FEW_PERSONS}" * (persons is not None))
    return owner


def check_sizes(owner: Array, devices: Iterable[int], hint: str = "") -> None:
    """Refuses a partition in which one of these devices has too few samples to train on."""
    for device in devices:
        if (size := np.count_nonzero(owner == device)) < 2:
            raise CefiError(
                f"device {device} would hold {size} samples, and training needs 2. Use fewer "
                f"devices, more data, or another partition.{hint}"
            )


def _dealt(request: Request, partition: Mapping[str, Any]) -> Array:
    arguments, devices = dict(partition), request.devices
    owner = np.asarray(resolve(arguments.pop("function"))(request, **arguments))
    if owner.shape != request.labels.shape or not np.isin(owner, range(devices)).all():
        raise CefiError(f"a partition must give each sample a device from 0 to {devices - 1}")
    return owner


def _of_rows(request: Request, rows: Array) -> Request:
    fine, groups = request.fine_labels, request.groups
    return replace(
        request,
        labels=request.labels[rows],
        fine_labels=None if fine is None else fine[rows],
        groups=None if groups is None else groups[rows],
    )


def degeneracy(partition: Mapping[str, Any], class_counts: list[list[int]]) -> list[str]:
    """Marks a named layout that leaves a device one class: its model then has nothing to learn."""
    alone = sum(np.count_nonzero(counts) == 1 for counts in class_counts)
    if alone and (isinstance(partition.get("layout"), str) or "each" in partition):
        return [f"degenerate layout: one class on {alone} of {len(class_counts)} devices"]
    return []


def deal(labels: Array, shares: Array, rng: np.random.Generator) -> Array:
    """Split each class's samples among the devices in the proportions `shares[class]`."""
    owner = np.empty(len(labels), np.int64)
    for label, share in enumerate(shares):
        rows = rng.permutation(np.flatnonzero(labels == label))
        edges = np.rint(np.cumsum(share)[:-1] / share.sum() * len(rows)).astype(int)
        for device, part in enumerate(np.split(rows, edges)):
            owner[part] = device
    return owner


def _holders(request: Request, layout: str | Sequence[Sequence[int]], classes: int) -> Array:
    held = resolve(layout)(classes, request.devices) if isinstance(layout, str) else layout
    layouts.check(held, classes, request.devices)
    holds = np.array([[c in own for own in held] for c in range(classes)], float)
    return request.rng.permutation(holds) if request.settings.permute_classes else holds


def by_layout(request: Request, layout: str | Sequence[Sequence[int]]) -> Array:
    """Gives each device the layout's classes, splitting a class evenly among its holders."""
    return deal(request.labels, _holders(request, layout, request.classes), request.rng)


def by_counted_layout(request: Request, each: int) -> Array:
    """Every device holds `each` classes, and a class is split evenly among its holders."""
    return by_layout(request, layouts.counted(request.classes, request.devices, each))


def by_fine_layout(request: Request, layout: str | Sequence[Sequence[int]]) -> Array:
    """Applies the layout to the fine classes within each class, as for CIFAR-100."""
    fine = _fine(request)
    shares = np.ones((int(fine.max()) + 1, request.devices))
    for label in np.unique(request.labels):
        members = np.unique(fine[request.labels == label])
        shares[members] = _holders(request, layout, len(members))
    return deal(fine, shares, request.rng)


def dirichlet(request: Request, alpha: float, fine: bool = False) -> Array:
    """Each class is split in proportions drawn from Dirichlet(alpha).

    A device left with fewer than `min_samples` is topped up from the largest one. Unlike drawing
    again, that ends at any alpha.
    """
    labels = _fine(request) if fine else request.labels
    rng, least = request.rng, request.settings.min_samples
    if len(labels) < least * request.devices:
        raise CefiError(
            f"{len(labels)} private samples cannot give {request.devices} devices {least} each. "
            "Use fewer devices, or lower partition.min_samples."
        )
    # Gamma(a) = Gamma(a + 1) * U^(1/a), in logarithms, where a small alpha cannot underflow.
    shape = (int(labels.max()) + 1, request.devices)
    alpha = float(np.clip(alpha, 1e-100, 1e100))
    logs = np.log(rng.gamma(alpha + 1, size=shape)) - rng.exponential(size=shape) / alpha
    owner = deal(labels, np.exp(logs - logs.max(axis=1, keepdims=True)), rng)
    sizes = np.bincount(owner, minlength=request.devices)
    while sizes.min() < least:
        poor, rich = sizes.argmin(), sizes.argmax()
        rows = np.flatnonzero(owner == rich)
        moved = min(least - sizes[poor], sizes[rich] - least)
        owner[rows[np.argsort(labels[rows], kind="stable")[:moved]]] = poor
        sizes = np.bincount(owner, minlength=request.devices)
    return owner


def _fine(request: Request) -> Array:
    if request.fine_labels is None:
        raise CefiError("this partition needs a data set with fine classes, such as cifar100")
    return request.fine_labels
