"""A fit on wide and sparse features, against one on the same rows made dense."""

import multiprocessing
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import SGDClassifier

from benchmarks.reading import resident
from cefi import Device, Federation

ROWS, COLUMNS, WORDS, CLASSES = 1800, 50_000, 20, 4


def _fitted(method: str, is_dense: bool) -> tuple[float, int, float]:
    """Seconds, the growth of the peak's bytes, and the accuracy."""
    torch.set_num_threads(1)
    rng, labels = np.random.default_rng(0), np.arange(ROWS) % CLASSES
    words = rng.zipf(1.2, (ROWS, WORDS)) % COLUMNS
    words[:, :2] = 1000 + 10 * labels[:, None] + rng.integers(10, size=(ROWS, 2))
    cells = np.ones(words.size), (np.repeat(range(ROWS), WORDS), words.ravel())
    texts = sparse.csr_matrix(cells, (ROWS, COLUMNS))
    parts = [(texts[start : start + 400], labels[:400]) for start in (0, 400, 800)]
    models = [SGDClassifier("log_loss", random_state=0).fit(*part) for part in parts]
    Path("/proc/self/clear_refs").write_text("5")
    before, started = resident("VmRSS"), time.process_time()
    held = sparse.csr_matrix.toarray if is_dense else sparse.csr_matrix
    devices = [
        Device.from_sklearn(model, data=(held(x), y))
        for model, (x, y) in zip(models, parts, strict=True)
    ]
    found = Federation(devices, method).fit(held(texts[1200:1600])).predict(held(texts[1600:]))
    seconds, peak = time.process_time() - started, resident("VmHWM") - before
    return seconds, peak, float((found.labels == labels[1600:]).mean())


def time_and_memory(data_dir: Path) -> Iterator[str]:
    for method, is_dense in (("cefi_auto", False), ("cefi_plus", False), ("cefi_auto", True)):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, peak, accuracy = pool.apply(_fitted, (method, is_dense))
        form = "dense" if is_dense else "sparse"
        yield f"{method}, {form}: {seconds:.1f} s, {peak / 1e9:.2f} GB, accuracy {accuracy:.3f}"
