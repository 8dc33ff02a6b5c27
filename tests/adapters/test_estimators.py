"""Any fitted classifier in scikit-learn's style is a device, on its own kind of frame."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC
from support.members import EVEN, QUERIES, SHARED, X, Y, linear, network
from torch import nn
from xgboost import XGBClassifier

from cefi import CefiError, CefiWarning, Device, Federation

RNG = np.random.default_rng(0)
KIND = RNG.integers(3, size=900)
# Only the soil tells the class 2, which the first device has never seen.
PLOTS = pd.DataFrame(
    {
        "top width": RNG.normal(size=900) + 4 * (KIND == 1),
        "soil": pd.Categorical(np.where(KIND == 2, "peat", RNG.choice(["clay", "sand"], 900))),
        "depth": RNG.normal(size=900),
    }
)
HELD = [np.flatnonzero(KIND[:250] < 2), np.arange(250, 500)]


def encoding(last=None):
    words = OneHotEncoder(handle_unknown="ignore"), ["soil"]
    encoder = make_column_transformer(words, remainder="passthrough")
    return make_pipeline(encoder, last or LogisticRegression())


MODELS = {
    "boosting": lambda: ensemble.HistGradientBoostingClassifier(max_iter=10),
    "LightGBM": lambda: LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
    "XGBoost": lambda: XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1),
    "CatBoost": lambda: CatBoostClassifier(
        20, cat_features=["soil"], verbose=0, allow_writing_files=False, thread_count=1
    ),
    "calibrator": lambda: CalibratedClassifierCV(encoding(LinearSVC()), cv=2),
    "search": lambda: GridSearchCV(encoding(), {"logisticregression__C": [1, 10]}, cv=2),
    "stack": lambda: ensemble.StackingClassifier([("one", encoding())], cv=2),
    "hard voter": lambda: ensemble.VotingClassifier([("a", encoding()), ("b", encoding(SVC()))]),
}


def plot_devices(make):
    parts = [(PLOTS.iloc[rows], KIND[rows]) for rows in HELD]
    models = [make().fit(*data) for data in parts]
    return models, [Device.from_sklearn(m, data=d) for m, d in zip(models, parts, strict=True)]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_with_a_category_column_cooperates_and_is_saved(name, tmp_path):
    (models, devices), queries = plot_devices(MODELS[name]), PLOTS[700:]
    solo = Federation(devices, "solo").fit(PLOTS[500:700]).predict(queries).labels
    np.testing.assert_array_equal(solo, np.ravel(models[0].predict(queries)))
    federation = Federation(devices, "cefi_auto").fit(PLOTS[500:700]).adapt(queries)
    found = federation.predict(queries.iloc[:, ::-1])
    assert (found.labels == KIND[700:]).mean() > 0.9
    assert federation.predict(queries[:1]).labels == found.labels[:1]

    devices[0].save(tmp_path / "layers")
    again = Device.from_sklearn(models[0])
    again.load(tmp_path / "layers")
    np.testing.assert_array_equal(Federation([again]).predict(queries).scores, found.scores)
    other = MODELS[name]().fit(PLOTS.iloc[HELD[0]], 1 - KIND[HELD[0]])
    with pytest.raises(CefiError, match="fitted to another model"):
        Device.from_sklearn(other).load(tmp_path / "layers")


def test_made_up_rows_bring_no_category_that_a_model_would_fail_on():
    parts = [PLOTS.iloc[rows].astype({"soil": str}).astype({"soil": "category"}) for rows in HELD]
    pairs = [(part, KIND[rows]) for part, rows in zip(parts, HELD, strict=True)]
    devices = [Device.from_sklearn(MODELS["XGBoost"]().fit(*pair), data=pair) for pair in pairs]
    assert (Federation(devices).fit().predict(parts[0]).labels == pairs[0][1]).mean() > 0.9


def test_solo_keeps_a_models_threshold():
    rows, truth = EVEN[0], Y[QUERIES] % 2
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.1).fit(X[rows], Y[rows] % 2)
    with pytest.warns(CefiWarning, match="threshold of its own"):
        devices = [Device.from_sklearn(model, data=(X[rows], Y[rows] % 2)) for _ in range(2)]
    report = Federation(devices).fit(X[SHARED]).evaluate(X[QUERIES], truth)
    plain = (model.predict_proba(X[QUERIES]).argmax(1) == truth).mean()
    assert report.overall["solo"]["all"] == model.score(X[QUERIES], truth) < plain


@pytest.mark.parametrize("labels", [KIND, np.array(["elm", "ash", "oak"])[KIND]])
def test_an_estimators_outputs_can_be_named(labels):
    model = MODELS["XGBoost"]().fit(PLOTS, KIND)
    device = Device.from_sklearn(model, ["elm", "ash", "oak"], data=(PLOTS, labels))
    assert device.class_counts["ash"] == (KIND == 1).sum()


@pytest.mark.parametrize(
    "frame_of",
    [
        lambda rows, names: pl.DataFrame(rows, schema=list(map(str, names)), orient="row"),
        lambda rows, names: pa.table(list(rows.T), list(map(str, names))),
        lambda rows, names: pd.DataFrame(rows, columns=names),
        lambda rows, names: pd.DataFrame(rows, columns=[("pixel", name) for name in names]),
    ],
)
def test_any_frame_is_read_by_name(frame_of):
    names = list(range(64))
    devices = [
        Device.from_torch(network(rows, nn.ReLU()), data=(frame_of(X[rows], names), Y[rows]))
        for rows in EVEN[:2]
    ]
    federation = Federation(devices).fit(frame_of(X[SHARED, ::-1], names[::-1]))
    for turn in (1, -1):
        found = federation.predict(frame_of(X[QUERIES, ::turn], names[::turn]))
        assert (found.labels == Y[QUERIES]).mean() > 0.9


def named(*spellings):
    pairs = [
        (X[rows], np.array(names)[Y[rows] % 2])
        for rows, names in zip(EVEN, spellings, strict=False)
    ]
    return [Device.from_sklearn(LogisticRegression().fit(*pair), data=pair) for pair in pairs]


@pytest.mark.parametrize(
    ("first", "second"),
    [(["Cat", "Dog"], ["cat", "dog"]), ([False, True], [0, 1]), (["a b", "c"], ["a_b ", "c"])],
)
def test_two_spellings_of_a_class_are_refused_with_both(first, second):
    with pytest.raises(CefiError, match="differ only in type, case or spaces") as caught:
        Federation(named(first, second)).fit(X[SHARED])
    assert repr(first[0]) in str(caught.value) and repr(second[0]) in str(caught.value)
    with pytest.raises(CefiError, match="differ only in"):
        Federation(named(first, first)).fit(X[SHARED]).evaluate(X[:2], second)


def test_each_origin_answers_in_its_own_type_and_one_model_may_tell_cases_apart():
    federation = Federation(named([0, 1], ["1", "2"])).fit(X[SHARED])
    assert [federation.predict(X[:1], k).classes for k in range(2)] == [[0, 1, 2], ["0", "1", "2"]]
    federation = Federation(named(["Aa", "aa"], ["Aa", "bb"])).fit(X[SHARED])
    assert federation.predict(X[:1]).classes == ["Aa", "aa", "bb"]


@pytest.mark.parametrize("form", [pd.DataFrame, np.eye(6).__getitem__, pd.get_dummies, pl.Series])
def test_labels_in_any_form(form):
    device, labels = linear()[0], form(Y[EVEN[0]])
    found = Device(device.head, device.tail, range(6), data=(X[EVEN[0]], labels))
    assert found.data[1] == device.data[1]


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
@pytest.mark.parametrize("method", ["cefi_auto", "cefi_plus"])
def test_a_few_telling_words_among_many_are_not_lost_and_stay_sparse(method, monkeypatch):
    rng = np.random.default_rng(0)

    def text(label):
        telling = [f"t{label}w{k}" for k in rng.integers(10, size=2)]
        return " ".join(telling + [f"w{k}" for k in rng.integers(3000, size=30)])

    texts, dense = np.array([text(label) for label in KIND], object), sparse.csr_matrix.toarray
    widths = []
    monkeypatch.setattr(
        sparse.csr_matrix, "toarray", lambda m: widths.append(m.shape[1]) or dense(m)
    )
    parts = [(texts[rows], KIND[rows]) for rows in np.split(np.arange(400), 2)]
    models = [make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(*part) for part in parts]
    devices = [Device.from_sklearn(m, data=part) for m, part in zip(models, parts, strict=True)]
    report = Federation(devices, method).fit(texts[400:700]).evaluate(texts[700:], KIND[700:])
    assert report.overall["gain"]["all"] > -0.02 and max(widths) <= 2048


def test_one_column_of_probabilities_must_be_declared():
    model = LogisticRegression().fit(X, Y % 2)

    def devices(**options):
        return [Device(np.asarray, lambda x: model.predict_proba(x)[:, 1], [0, 1], **options)]

    with pytest.raises(CefiError, match="Declare outputs='probabilities'"):
        Federation(devices() + devices()).fit(X[SHARED])
    both = [*devices(outputs="probabilities"), *devices(outputs="probabilities")]
    assert (Federation(both).fit(X[SHARED]).predict(X).labels == Y % 2).mean() > 0.9


@pytest.mark.parametrize(
    "queries", [X[0], X[:5, :9], X[:5, None], "text", 3, None, iter(X), [["a"] * 64], {}]
)
def test_a_query_of_the_wrong_shape_is_refused(queries):
    with pytest.raises(CefiError):
        Federation(linear()[:2]).fit(X[SHARED[:40]]).predict(queries)
