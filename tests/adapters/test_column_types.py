"""Any ordinary frame works, also once JSON has turned its values into text."""

import datetime
import pickle
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support.clinics import clinic, patients
from xgboost import XGBClassifier

from cefi import CefiError, Device, Federation

KINDS = {
    "interval": lambda codes: pd.cut(codes, [-1, 0, 1, 2]),
    "decimal": lambda codes: [Decimal(int(k)) / 4 for k in codes],
    "date": lambda codes: [datetime.date(2020, 1, 1 + k) for k in codes],
    "timestamp": lambda codes: pd.Timestamp("2020-01-01") + pd.to_timedelta(codes, "D"),
    "period": lambda codes: pd.PeriodIndex([f"2020-0{1 + k}" for k in codes], freq="M"),
    "uuid": lambda codes: [UUID(int=int(k)) for k in codes],
    "category": lambda codes: pd.Categorical.from_codes(codes, ["west", "east", "north"]),
}


def table(kind, seed, count=240):
    frame, outcome = patients(count, seed)
    codes = np.random.default_rng(seed).integers(3, size=count)
    is_at_risk = (codes == 1) & (frame["age"].to_numpy() > 60)
    return frame.assign(ward=KINDS[kind](codes)), np.maximum(outcome, is_at_risk)


def served(federation):
    return pickle.loads(pickle.dumps(federation.classifier()))


def as_text(frame):
    return frame.assign(ward=[str(value) for value in frame["ward"]])


def encoding():
    steps = (StandardScaler(), ["age"]), (OneHotEncoder(), ["ward"])
    return make_pipeline(make_column_transformer(*steps), LogisticRegression())


@pytest.mark.parametrize("has_shared_set", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_a_column_that_the_model_reads(kind, has_shared_set):
    devices = [clinic(table(kind, seed), encoding) for seed in range(2)]
    federation = Federation(devices).fit(table(kind, 8)[0] if has_shared_set else None)
    queries, truth = table(kind, 9)
    wanted = federation.predict(queries)
    assert (wanted.labels == truth).mean() > 0.8
    found = served(federation).predict_proba(as_text(queries))
    np.testing.assert_allclose(found, wanted.probabilities, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_among_the_features_of_a_member_without_a_model(kind):
    devices = [Device.from_data(table(kind, seed), secret=seed) for seed in range(2)]
    queries, truth = table(kind, 9)
    found = Federation(devices).fit(table(kind, 8)[0]).evaluate(queries, truth)
    assert found.measures.loc["AUC", "together"] > 0.75


def by_codes(frame):
    risk = np.where(frame["ward"].cat.codes == 1, 0.5, 0.05)
    return np.column_stack([1 - risk, risk])


MODELS = {
    "LightGBM": lambda data: clinic(data, lambda: LGBMClassifier(n_estimators=9, verbose=-1)),
    "XGBoost": lambda data: clinic(
        data, lambda: XGBClassifier(n_estimators=9, enable_categorical=True)
    ),
    "codes": lambda data: Device(
        pd.DataFrame, by_codes, [0, 1], outputs="probabilities", data=data
    ),
}


@pytest.mark.parametrize("model", MODELS)
def test_one_row_of_words_and_nulls_is_answered_as_it_is_with_its_types(model):
    devices = [MODELS[model](table("category", seed)) for seed in range(2)]
    federation = Federation(devices).fit(table("category", 8)[0])
    classifier = federation.classifier() if model == "codes" else served(federation)
    queries = table("category", 9)[0][:6].assign(bmi=np.nan)
    rows = as_text(queries).assign(bmi=None).to_dict("records")
    found = np.vstack([classifier.predict_proba(pd.DataFrame([row])) for row in rows])
    np.testing.assert_allclose(found, federation.predict(queries).probabilities, atol=1e-5)


def test_infinity_is_taken_where_the_model_takes_it_and_otherwise_named():
    def with_ratio(seed):
        frame, outcome = patients(300, seed)
        return frame.assign(ratio=frame["age"] / (np.arange(300) % 7)), outcome

    federation = Federation([clinic(with_ratio(seed)) for seed in range(2)]).fit(with_ratio(8)[0])
    found = federation.predict(with_ratio(9)[0])
    assert np.isfinite(found.probabilities).all() and found.familiarity.mean() > 0.95
    linear = [clinic(patients(300, k), lambda: LogisticRegression(max_iter=999)) for k in range(2)]
    with pytest.raises(CefiError, match=r"from the columns \['bmi'\]"):
        Federation(linear).fit(patients(300, 8)[0].assign(bmi=np.inf))
