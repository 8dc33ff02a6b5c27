"""What one row costs in the library, beyond the device's own head."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.loopback import device, samples
from benchmarks.measure import medians
from cefi import Federation


def one_row(data_dir: Path) -> Iterator[str]:
    devices, row = [device(k) for k in range(3)], samples(1, 1)[0]
    for method in ("cefi_auto", "cefi_strict", "cefi_plus"):
        for size in (500, 50_000):
            federation = Federation(devices, method, compute_on="cpu").fit(samples(size, 0)[0])
            works = partial(federation.predict, row), partial(devices[0].head, row)
            whole, head = (1000 * seconds for seconds in medians(10, *works, calls=100))
            yield f"{method}, {size:,} shared samples: {whole - head:.2f} ms beyond the head"
