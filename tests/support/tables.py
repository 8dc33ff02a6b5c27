"""Tables as clinics keep them, and what a device sends of them in a fit."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cefi import Device, Federation
from cefi.protocol.messages import to_json
from support.wires import listener

MEASURES = ["age", "bmi", "lactate", "heat"]


def measured(rows, seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, 4))
    frame = pd.DataFrame(z * [10, 4, 0.8, 0.7] + [60, 25, 4, 37], columns=MEASURES)
    return frame, (z @ [1, -0.7, 0.5, 1.2] + rng.logistic(size=rows) > 1).astype(int)


def _among(columns, frame, **types):
    return make_column_selector(**types)(frame if columns is None else frame[columns])


def reading(columns=None, unknown="ignore"):
    """A linear model of these columns, which drops the others. By default it reads them all."""
    numbers = StandardScaler(), partial(_among, columns, dtype_include="number")
    words = OneHotEncoder(handle_unknown=unknown), partial(_among, columns, dtype_exclude="number")
    return make_pipeline(make_column_transformer(numbers, words), LogisticRegression())


def member(data, model=None, **options):
    model = reading() if model is None else model
    return Device.from_sklearn(model.fit(*data), data=data, **{"secret": 1, **options})


def sent_by_second(devices, shared=None, **options):
    """The tensors of all its messages in one fit, by name."""
    sent, wrap = listener()
    Federation(devices, wrap=wrap, **options).fit(shared)
    return {name: v for sender, tensors in sent if sender == 1 for name, v in tensors.items()}


def made_up(sent):
    return pd.DataFrame(sent["made_up"].numpy(), columns=list(to_json(sent["columns"])))
