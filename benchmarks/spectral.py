"""python -m benchmarks.spectral: what convolving in the frequency domain saves the cpu suite."""

import csv
from pathlib import Path
from unittest.mock import patch

import torch

from benchmarks.measure import race
from cefi.core.hardware import choose
from cefi.core.settings import LocalSettings, ModelSettings
from cefi.models import spectral
from cefi.models.heads import cnn
from cefi.models.local import LocalModel, train_local


def epoch() -> None:
    """Of a local CNN, on made-up images of MNIST's shape."""
    images = torch.randint(256, (3200, 1, 28, 28), dtype=torch.uint8)
    model = LocalModel(cnn, images, 10, ModelSettings())
    train_local(model, images, torch.randint(10, (len(images),)), LocalSettings(epochs=1), 0)


def plain_epoch() -> None:
    with patch.object(spectral, "SIDES", ()):
        epoch()


def cnn_share() -> float:
    """Of the published suite's time, in jobs that only train local CNNs."""
    with Path("results/cpu/timings.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    ours = [
        row
        for row in rows
        if row["stage"] == "local" and "mnist" in row["job"] and "small_clients" not in row["job"]
    ]
    return sum(float(row["seconds"]) for row in ours) / sum(float(row["seconds"]) for row in rows)


if __name__ == "__main__":
    torch.set_num_threads(1)
    choose("cpu", 1)
    ratio, share = race(plain_epoch, epoch, rounds=9)[0], cnn_share()
    added = share * (ratio - 1)
    print(f"{ratio:.2f}x torch's convolutions, on {share:.0%} of the suite's time")
    print(f"saves {added / (1 + added):.0%} of the time that the suite would take without")
