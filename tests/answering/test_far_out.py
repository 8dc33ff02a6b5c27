"""A query that is like no other falls back on the own site, and its odd column is named."""

import numpy as np
import onnxruntime
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.clinics import boosted, clinic, fitted_clinics, patients
from support.members import QUERIES, SHARED, SKEWED, X, Y

from cefi import CefiWarning, Federation

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
INPUTS, TRUTH = patients(2000, 9)
RATE = patients(900, 0)[1].mean()


def imputing():
    return make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())


def test_ordinary_queries_draw_no_word():
    found = fitted_clinics().predict(INPUTS)
    assert not found.doubts and not any(found.odd_columns) and found.familiarity.mean() > 0.999


def test_a_column_in_other_units_is_named_and_the_own_model_answers():
    queries = INPUTS.assign(creatinine=INPUTS["creatinine"] * 88.4)
    with pytest.warns(CefiWarning, match="the column 'creatinine' lies far outside"):
        found = fitted_clinics().predict(queries)
    assert np.mean([name == "creatinine" for name in found.odd_columns]) > 0.99
    risk, own = found.probabilities[:, 1], fitted_clinics().devices[0].tail(queries)[:, 1]
    assert risk.mean() == pytest.approx(own.mean(), abs=0.01)
    assert roc_auc_score(TRUTH, risk) == pytest.approx(roc_auc_score(TRUTH, own), abs=0.01)
    assert not fitted_clinics().predict(queries, min_confidence=0.6).answered[:100].any()


def test_where_the_own_model_is_thrown_too_the_own_rate_has_most_of_the_say():
    federation, queries = fitted_clinics(imputing), INPUTS[:20].assign(age=9999)
    assert federation.devices[0].wrapped[1][0].predict_proba(queries)[:, 1].min() > 0.99
    assert federation.predict(queries).probabilities[:, 1].max() < 0.45


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [boosted, imputing])
def test_a_row_with_every_value_missing_is_far_out(model, tmp_path):
    queries = INPUTS[:3].copy()
    queries.iloc[0], queries.iloc[1, 0] = np.nan, np.nan
    found = fitted_clinics(model).predict(queries)
    assert list(found.familiarity) == [0, 1, 1] and "every value is missing" in found.doubts[0]
    if model is imputing:
        classifier = fitted_clinics(model).classifier()
        classifier.to_onnx(tmp_path / "part.onnx", INPUTS)
        session = onnxruntime.InferenceSession(tmp_path / "part.onnx")
        (served,) = session.run(None, classifier.onnx_inputs(queries))
        np.testing.assert_allclose(served, found.probabilities, atol=1e-4)


@pytest.mark.parametrize("method", ["cefi_auto", "cefi_moments"])
def test_a_wild_cell_leaves_a_forest_as_accurate_as_it_is_alone(method):
    def forest():
        return RandomForestClassifier(20, random_state=0)

    devices = [clinic((X[rows], Y[rows]), forest) for rows in SKEWED]
    federation, wild = Federation(devices, method).fit(X[SHARED]), X[QUERIES].copy()
    if method == "cefi_auto":
        federation.adapt(X[SHARED])
    wild[:, 20] = -999
    report = federation.evaluate(wild, Y[QUERIES])
    assert report.measures.loc["accuracy", "gain"] > -0.02
    assert set(federation.predict(wild).odd_columns) == {"20"}
