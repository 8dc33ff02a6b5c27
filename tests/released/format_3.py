"""Layers of format 3, pickled classifiers and spent epsilons, as commit 2dea93e wrote them.

`PYTHONPATH=CHECKOUT:tests python -m released.format_3` makes the folder `format_3` again, from a
checkout of that commit.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from released import format_2
from released.format_2 import QUERIES, SHARED, X, Y
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cefi import Device, Federation
from cefi.methods.catalogue import SPECS

FOLDER = Path(__file__).resolve().with_suffix("")
METHODS = [
    *format_2.METHODS,
    *("cefi_auto", "fed_md", "fed_proto", "fed_gh", "self_training"),
    *("fed_et_lambda0", "fed_df", "fed_avg_ft"),
]
EPSILON = {"privacy": {"epsilon": 4}}
PRIVATE = {
    "private_auto": ("cefi_auto", EPSILON),
    "private_auto_changed": ("cefi_auto", EPSILON | {"auto": {"own_share": 0.5}}),
    "private_moments": ("cefi_moments", EPSILON),
}
FITS = {method: (method, {}) for method in METHODS} | PRIVATE
FITS["defended"] = ("cefi_strict", {"defence": {"bits": 8}})
PICKLED = {
    "pipeline": "cefi_auto",
    "torch": "cefi_auto",
    "hooked": "cefi_moments",
    "plus": "cefi_plus",
    "deep": "cefi_deep",
    "ds_fl": "ds_fl",
    "analytic": "analytic",
    "fed_aux": "fed_aux",
    "fed_md": "fed_md",
    "fed_et": "fed_et",
    "fed_avg_ft": "fed_avg_ft",
    "fed_avg": "fed_avg",
}
FRAME = pd.DataFrame(X, columns=list("pqrs"))


class Branching(torch.nn.Module):
    """No tracer can follow it, so it runs whole."""

    def __init__(self):
        super().__init__()
        self.first, self.last = torch.nn.Linear(4, 8), torch.nn.Linear(8, 2)

    def forward(self, rows):
        return self.last(self.first(rows).relu() if rows.sum() > -1e9 else rows)


def federation(devices, method, settings):
    read = {g: v for g, v in format_2.SETTINGS.items() if g in SPECS[method].reads}
    ignored = SPECS[method].ignores
    read = {g: {k: v for k, v in s.items() if f"{g}.{k}" not in ignored} for g, s in read.items()}
    return Federation(devices, method, settings=read | settings)


def models(kind):
    torch.manual_seed(0)
    for held, rows in zip(format_2.HELD, np.split(np.arange(300), 2), strict=True):
        rows = rows[np.isin(Y[rows], held)]
        if kind in ("torch", "hooked"):
            layers = torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2)
            network = Branching() if kind == "hooked" else torch.nn.Sequential(*layers)
            yield Device.from_torch(network, data=(X[rows], Y[rows]))
        else:
            data = FRAME.iloc[rows], Y[rows]
            pipeline = make_pipeline(StandardScaler(), LogisticRegression())
            yield Device.from_sklearn(pipeline.fit(*data), data=data)


def inputs_for(kind, rows):
    return rows if kind in ("torch", "hooked") else pd.DataFrame(rows, columns=FRAME.columns)


def make():
    FOLDER.mkdir(exist_ok=True)
    answers = {}
    for fit, (method, settings) in FITS.items():
        fitted = federation(format_2.devices(), method, settings).fit(SHARED)
        answers[fit] = fitted.predict(QUERIES).probabilities
        for device in fitted.devices:
            device.save(FOLDER / f"{fit}-{device.name}.safetensors")
    for kind, method in PICKLED.items():
        fitted = federation(list(models(kind)), method, {}).fit(inputs_for(kind, SHARED))
        classifier = fitted.classifier(0)
        answers[f"pickled_{kind}"] = classifier.predict_proba(inputs_for(kind, QUERIES))
        (FOLDER / f"{kind}.pickle").write_bytes(pickle.dumps(classifier))
    np.savez_compressed(FOLDER / "answers.npz", **answers)


if __name__ == "__main__":
    from released import format_3  # so that the pickles name this module, and not `__main__`

    format_3.make()
