"""One organisation of the demonstration: `python organisation.py MEMBER_FOLDER`.

It trains its own model on its own digits, and joins the federation. Then it does what each line of
its input says, `fit` or `ask`, and serves its peers until that input ends.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from torch import nn

from cefi import Device, Member
from cefi.core.storage import Array


def linear(x: Array, y: Array) -> Device:
    model = LogisticRegression(max_iter=1000).fit(x, y)
    tail = model.predict_proba
    return Device(np.asarray, tail, model.classes_, outputs="probabilities", data=(x, y))


def forest(x: Array, y: Array) -> Device:
    axes = PCA(24, random_state=0).fit(x)
    model = RandomForestClassifier(random_state=0).fit(axes.transform(x), y)
    tail = model.predict_proba
    return Device(axes.transform, tail, model.classes_, outputs="probabilities", data=(x, y))


def neural(x: Array, y: Array) -> Device:
    torch.manual_seed(0)
    classes, labels = np.unique(y, return_inverse=True)
    model = nn.Sequential(nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, len(classes)))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(100):
        optimiser.zero_grad()
        logits = model(torch.tensor(x).float())
        nn.functional.cross_entropy(logits, torch.tensor(labels)).backward()
        optimiser.step()
    return Device(model[:2], model[2], classes, data=(x, y))


ORGANISATIONS = {
    "linear": (linear, [0, 1, 2, 3, 4]),
    "forest": (forest, [3, 4, 5, 6, 7]),
    "neural": (neural, [6, 7, 8, 9, 0]),
}


def main(folder: Path) -> None:
    x, y = load_digits(return_X_y=True)
    x = x / 16
    private, shared, queries = np.split(np.random.default_rng(0).permutation(len(x)), [1000, 1500])
    train, classes = ORGANISATIONS[folder.name]
    own = private[list(ORGANISATIONS).index(folder.name) :: 3]
    own = own[np.isin(y[own], classes)]
    device = train(x[own], y[own])

    with Member(folder, device, x[shared]) as member:
        print(f"{member.name} is connected, and knows the digits {classes}", flush=True)
        for line in sys.stdin:
            if line.strip() == "fit":
                member.fit()
                print(f"{member.name} has led the fit {member.fit_name}", flush=True)
            else:
                alone = device.features_and_logits(x[queries])[1].argmax(1)
                solo = (np.array(device.classes)[alone] == y[queries]).mean()
                member.adapt(x[shared])  # its queries will be of all the digits, as these are
                together = (member.predict(x[queries]).labels == y[queries]).mean()
                print(f"{member.name}: Solo {solo:.3f}, together {together:.3f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
