"""Made-up patients with a rare outcome, in the units in which a clinic keeps them."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from cefi import Device, Federation

COLUMNS = ["age", "bmi", "lactate", "heat", "pressure", "creatinine"]


def patients(count, seed):
    rng = np.random.default_rng(seed)
    standard = rng.normal(size=(count, 6))
    risk = expit(standard @ [0.9, -0.7, 0.5, 0.3, 0.2, 0.1] - 3)
    values = standard * [10, 5, 1, 2, 20, 0.3] + [60, 25, 4, 37, 120, 1.2]
    return pd.DataFrame(values, columns=COLUMNS), (rng.random(count) < risk).astype(int)


def boosted():
    return HistGradientBoostingClassifier(max_iter=20, max_depth=3)


def clinic(data, model=boosted, secret="a test's", **options):
    return Device.from_sklearn(model().fit(*data), data=data, secret=secret, **options)


@cache
def fitted_clinics(model=boosted):
    """Shared between tests, which must not change it."""
    return Federation([clinic(patients(900, k), model) for k in range(2)]).fit(patients(400, 8)[0])
