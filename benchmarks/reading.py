"""python -m benchmarks.reading [MEGABYTES ...]: reading a user's table, and refusing one too large.

Each reading has a process of its own. Time is processor time, and memory is the growth of the
process's peak resident size (Linux), both after the imports.
"""

import gzip
import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from cefi.core.errors import CefiError
from cefi.data.own import limits, read_own
from cefi.data.spec import DatasetSpec

MB = 10**6
# The columns, and the format of a number.
SHAPES = ((4, "%.2f"), (20, "%.4f"), (20, "%.17g"), (784, "%.0f"))


def _ours(path: Path) -> int:
    """The bytes of the result; none for a refusal."""
    try:
        data = read_own(path, DatasetSpec(path=str(path)))
    except CefiError as error:
        if "over the limit" not in str(error):
            raise
        return 0
    return data.inputs.nbytes + data.labels.nbytes


def _pandas(path: Path) -> int:
    return int(pd.read_csv(path).memory_usage().sum())


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _measure(read: Callable[[Path], int], path: Path) -> tuple[float, int, int]:
    read(path.with_name("small.csv"))  # libraries load their parts on first use
    Path("/proc/self/clear_refs").write_text("5")
    before, started = resident("VmRSS"), time.process_time()
    result = read(path)
    return time.process_time() - started, resident("VmHWM") - before, result


def measure(read: Callable[[Path], int], path: Path) -> tuple[float, int, int]:
    """Seconds, bytes at the peak, and bytes of the result."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (read, path))


def write_table(path: Path, size: int, columns: int, form: str) -> None:
    rng = np.random.default_rng(0)
    rows = [
        ",".join(form % value for value in rng.normal(100, 30, columns)) + f",{row % 3}\n"
        for row in range(200_000 // columns if size else 30)
    ]
    header, block = "".join(f"x{place}," for place in range(columns)), "".join(rows)
    path.write_text(f"{header}label\n" + block * max(1, round(size / len(block))))


def readings(path: Path, megabytes: int) -> Iterator[str]:
    for columns, form in SHAPES:
        if megabytes * MB / (columns * len(form % 100.1)) > limits.SAMPLES:
            columns *= 2
        write_table(path, megabytes * MB, columns, form)
        rounds = [(measure(_ours, path), measure(_pandas, path)) for _ in range(3)]
        seconds = median(ours[0] for ours, _ in rounds)
        ratio = median(ours[0] / theirs[0] for ours, theirs in rounds)
        _, peak, result = max((ours for ours, _ in rounds), key=lambda ours: ours[1])
        yield (
            f"{path.stat().st_size / MB:.0f} MB, {columns} columns as {form}: {seconds:.2f} s, "
            f"{ratio:.1f}x pandas; {peak / MB:.0f} MB, {peak / result:.1f}x the result"
        )


def too_large(folder: Path) -> Iterator[Path]:
    rows, wide = limits.SAMPLES + 1, 2 * limits.COLUMNS
    text = "a,b,c,label\n" + "1.25,2.5,3.75,oak\n2.25,3.5,4.75,elm\n" * (rows // 2 + 1)
    (folder / "rows.csv").write_text(text)
    (folder / "rows.csv.gz").write_bytes(gzip.compress(text.encode(), 1))
    pd.DataFrame({"a": np.zeros(rows), "label": 0}).to_parquet(folder / "rows.parquet")
    np.savez_compressed(folder / "rows.npz", x=np.zeros((rows, 4)), y=np.zeros(rows))
    arff = "@relation r\n@attribute a numeric\n@attribute class {x,y}\n@data\n"
    (folder / "rows.arff").write_text(arff + "1.5,x\n" * rows)
    write_table(folder / "columns.csv", 0, wide, "%.0f")
    np.savez_compressed(folder / "columns.npz", x=np.zeros((100, wide)), y=np.zeros(100))
    with (folder / "bytes.csv").open("wb") as file:
        file.truncate(limits.TABLE_BYTES + 1)
    with gzip.open(folder / "bytes.csv.gz", "wb", 1) as packed:
        packed.write(b"label,text\n")
        for _ in range(1025):
            packed.write(b"a," + b"x" * 2**20 + b"\n")
    yield from sorted(file for file in folder.iterdir() if file.name != "small.csv")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_table(folder / "small.csv", 0, 3, "%.2f")
        for megabytes in map(int, sys.argv[1:] or (20, 200)):
            for line in readings(folder / "table.csv", megabytes):
                print(line, flush=True)
        (folder / "table.csv").unlink()
        for path in too_large(folder):
            seconds, peak, result = measure(_ours, path)
            outcome = "ACCEPTED" if result else "refused"
            print(f"{path.name}: {outcome} in {seconds:.2f} s and {peak / MB:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
