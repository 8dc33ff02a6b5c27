"""The paper's manual partitions, as the classes that each device holds.

Fig. 4 gives no numbers, so the layouts follow the verbal rules of Sec. IV-A and the example of
Sec. III-A. docs/reproduction.md lists them.
"""

from collections.abc import Sequence
from math import ceil

from cefi.core.errors import CefiError

Layout = list[list[int]]

_SKEWED_ON_THREE = {
    10: [[0, 1, 2, 3, 4], [3, 4, 5, 6, 7], [0, 4, 7, 8, 9]],
    6: [[0, 1, 2], [2, 3, 4], [2, 4, 5]],
}


def mild(classes: int, devices: int) -> Layout:
    """Each device lacks one class."""
    step = ceil(classes / devices)
    fits = (devices - 1) * step < classes
    omitted = [k * step if fits else k * classes // devices for k in range(devices)]
    return [[c for c in range(classes) if c != lacking] for lacking in omitted]


def moderate(classes: int, devices: int) -> Layout:
    """Evenly spaced windows, so that about half of the devices hold each class."""
    if (classes, devices) == (5, 3):
        # CIFAR-100's fine classes. Windows would lack one class each, which is Mild again.
        return [[0, 1, 2], [2, 3, 4], [0, 1, 3, 4]]
    holders = max(ceil(devices / 2), 1.5)
    width = min(ceil(classes * holders / devices), classes - 1)
    starts = [k * classes // devices for k in range(devices)]
    return [sorted((start + i) % classes for i in range(width)) for start in starts]


def skewed(classes: int, devices: int) -> Layout:
    """A block each, the next block's first class, and one class that all hold."""
    if classes < 3:
        raise CefiError(f"'skewed' needs at least 3 classes, not {classes}")
    if devices == 3 and classes in _SKEWED_ON_THREE:
        return _SKEWED_ON_THREE[classes]
    edges = [k * classes // devices for k in range(devices + 1)]
    common = classes // 2 - 1
    return [
        sorted({common, *(c % classes for c in range(edges[k], edges[k + 1] + 1))})
        for k in range(devices)
    ]


def disjoint(classes: int, devices: int) -> Layout:
    """No class is on two devices."""
    if devices > classes:
        raise CefiError(f"'disjoint' cannot give {devices} devices a class each out of {classes}")
    edges = [k * classes // devices for k in range(devices + 1)]
    return [list(range(edges[k], edges[k + 1])) for k in range(devices)]


def disjoint_in_turn(classes: int, devices: int) -> Layout:
    """No class is on two devices, which take the classes in turn."""
    if devices > classes:
        raise CefiError(f"'disjoint' cannot give {devices} devices a class each out of {classes}")
    return [list(range(k, classes, devices)) for k in range(devices)]


def counted(classes: int, devices: int, each: int) -> Layout:
    """Each device takes the next `each` classes, starting again after the last."""
    fewest = ceil(classes / devices)
    if not fewest <= each <= classes:
        raise CefiError(
            f"to hold all {classes} classes, {devices} devices need from {fewest} to {classes} "
            f"each, not {each}"
        )
    return [sorted((k * each + i) % classes for i in range(each)) for k in range(devices)]


def check(layout: Sequence[Sequence[int]], classes: int, devices: int) -> None:
    """Refuses a layout that does not fit these classes and devices."""
    if len(layout) != devices:
        raise CefiError(f"the layout lists {len(layout)} devices, but there are {devices}")
    if not all(layout):
        raise CefiError("the layout leaves a device without a class")
    held = {c for own in layout for c in own}
    if beyond := held - set(range(classes)):
        raise CefiError(f"the layout names class {min(beyond)}, but classes are 0 to {classes - 1}")
    if lost := set(range(classes)) - held:
        raise CefiError(f"the layout gives class {min(lost)} to no device")
