"""On its own site's rows, the default trusts whom those rows bear out, and gives true risks."""

import pickle

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from support.members import OWN, QUERIES, SHARED, SKEWED, X, Y, linear

from benchmarks import small_sites
from cefi import Device, Federation

EFFECTS = np.array([0.9, -0.7, 0.5, 0.3, 0.2, 0.1])


def patients(rows, seed, base=-3.0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, 6))
    is_ill = rng.random(rows) < 1 / (1 + np.exp(-base - z @ EFFECTS))
    return z * [10, 5, 1, 2, 20, 0.3] + [60, 25, 4, 37, 120, 1.2], is_ill.astype(int)


def boosted(data):
    return HistGradientBoostingClassifier(max_iter=25, max_depth=3).fit(*data)


def wrapped(model, data, secret=0, **options):
    return Device.from_sklearn(model, data=data, secret=secret, **options)


def as_function(model, data, **options):
    """It cannot be refitted."""

    def scores(x):
        return model.predict_proba(x)

    return Device(
        np.asarray, scores, model.classes_, outputs="probabilities", data=data, secret=0, **options
    )


def clinics(base=-3.0, rows=1200):
    tables = [patients(rows, k, base) for k in range(3)]
    return [wrapped(boosted(data), data, k) for k, data in enumerate(tables)]


def risks(federation, queries):
    return federation.predict(queries).probabilities[:, 1]


@pytest.mark.parametrize("wrap", [wrapped, as_function])
def test_the_own_model_keeps_its_say_on_a_curved_boundary_whatever_adapt_finds(wrap):
    x = np.random.default_rng(0).normal(size=(3400, 12))
    y = x[:, 0] * x[:, 1] > 0
    tables = [(x[k : k + 800], y[k : k + 800]) for k in (0, 800, 1600)]
    models = [HistGradientBoostingClassifier(max_iter=30).fit(*data) for data in tables]
    federation = Federation(map(wrap, models, tables)).fit(x[2400:2800]).adapt(x[2800:])
    solo = models[0].score(x[2800:], y[2800:])
    assert (federation.predict(x[2800:]).labels == y[2800:]).mean() > solo - 0.02 > 0.9


def test_a_column_that_counts_the_rows_makes_no_own_query_foreign():
    sites = [np.c_[X[rows], 300 * k + np.arange(len(rows))] for k, rows in enumerate(SKEWED)]
    tables = [(x, Y[rows]) for x, rows in zip(sites, SKEWED, strict=True)]
    models = [RandomForestClassifier(30, random_state=0).fit(*data) for data in tables]
    shared, own = np.c_[X[SHARED], 900 + np.arange(len(SHARED))], QUERIES[Y[QUERIES] < 4]
    queries = np.c_[X[own], 1400 + np.arange(len(own))]
    federation, solo = Federation(map(wrapped, models, tables)).fit(shared), models[0]
    for _ in ("fitted", "adapted"):
        is_right = federation.predict(queries).labels == Y[own]
        assert is_right.mean() > solo.score(queries, Y[own]) - 0.03
        federation.adapt(queries)


@pytest.mark.parametrize("base", [-4.2, -3.2, -2.3])
@pytest.mark.parametrize("has_shared_set", [True, False])
def test_the_mean_risk_is_within_a_tenth_of_the_sites_rate(base, has_shared_set):
    federation = Federation(clinics(base)).fit(patients(500, 8)[0] if has_shared_set else None)
    rate = patients(1200, 0, base)[1].mean()
    assert 0.02 < rate < 0.17
    assert risks(federation, patients(8000, 9)[0]).mean() == pytest.approx(rate, rel=0.1)


@pytest.mark.parametrize("how", ["refitted", "held out", "last layer"])
def test_a_model_that_knows_its_rows_by_heart_is_not_judged_by_them(how):
    data, (queries, truth) = patients(150, 5, -1.5), patients(3000, 9, -1.5)
    forest = RandomForestClassifier(30, random_state=0).fit(*data)
    held_out = {"held_out": patients(150, 6, -1.5)} if how == "held out" else {}
    own = wrapped(forest, data) if how == "refitted" else as_function(forest, data, **held_out)
    found = risks(Federation([own, *clinics(-1.5)]).fit(patients(500, 8)[0]), queries)
    solo = forest.predict_proba(queries)[:, 1].clip(1e-3, 1 - 1e-3)
    assert roc_auc_score(truth, found) > roc_auc_score(truth, solo) + 0.04
    assert log_loss(truth, found) < log_loss(truth, solo) - 0.03


def test_an_origin_without_data_drops_a_majority_with_shifted_labels():
    def model(rows, shift):
        return LogisticRegression(C=10).fit(X[rows], (Y[rows] + shift) % 6)

    own, shifted = model(OWN[::3], 0), [(X[OWN[k::3]], (Y[OWN[k::3]] + 1) % 6) for k in (1, 2)]
    peers = [wrapped(model(OWN[k::3], 1), data) for k, data in zip((1, 2), shifted, strict=True)]
    federation = Federation([wrapped(own, None), *peers]).fit(X[SHARED]).adapt(X[QUERIES])
    assert federation.screening()["dropped"].all()
    assert (federation.predict(X[QUERIES]).labels == own.predict(X[QUERIES])).all()


@pytest.mark.parametrize("labels", ["none", "twenty of one class"])
def test_a_site_with_no_model_starts_from_its_peers_rate_and_ranks_like_their_models(labels):
    (x, y), (queries, truth) = patients(200, 7), patients(4000, 9)
    rows = x if labels == "none" else (x[y == 0][:20], y[y == 0][:20])
    found = risks(Federation([Device.from_data(rows, secret=3), *clinics()]).fit(), queries)
    tables = [patients(1200, k) for k in range(3)]
    theirs = sum(boosted(data).predict_proba(queries)[:, 1] for data in tables)
    assert roc_auc_score(truth, found) > roc_auc_score(truth, theirs) - 0.02
    least, most = (0.8, 1.2) if labels == "none" else (0.5, 1)
    assert least < found.mean() / np.mean([labels for _, labels in tables]) < most


def test_its_risks_move_to_its_own_rate_as_its_rows_allow():
    own = patients(1000, 7, base=-1.5)
    federation = Federation([Device.from_data(own, secret=3), *clinics()]).fit()
    assert risks(federation, patients(4000, 9)[0]).mean() == pytest.approx(own[1].mean(), rel=0.1)


def test_evaluate_shows_what_the_setting_alone_answers():
    (queries, truth), shared = patients(4000, 9), patients(500, 8)[0]
    shown = Federation(clinics(rows=300)).fit(shared).evaluate(queries, truth).from_peers
    alone = Federation(clinics(rows=300), settings={"auto": {"alone": True}}).fit(shared)
    wanted = roc_auc_score(truth, risks(alone, queries))
    assert shown.loc["AUC", "without_peers"] == pytest.approx(wanted, abs=0.003)
    assert shown.loc["AUC", "together"] > wanted + 0.005


def test_a_lone_record_shapes_nothing_that_a_deployed_classifier_holds():
    def layers(record):
        rows = OWN[Y[OWN] < 4]
        data = X[[*rows, record]], [*Y[rows], 5]
        model = LogisticRegression().fit(X[OWN[Y[OWN] != 4]], Y[OWN[Y[OWN] != 4]])
        fit = Federation([wrapped(model, data), *linear(SKEWED[1:])]).fit(X[SHARED])
        return pickle.loads(pickle.dumps(fit.classifier()))._parts.layers.states

    first, second = map(layers, OWN[Y[OWN] == 5][:2])
    np.testing.assert_allclose(first["output"]["weight"], second["output"]["weight"], atol=1e-3)
    regressions = (states["known"]["home/regression"] for states in (first, second))
    np.testing.assert_allclose(*regressions, atol=1e-4)


def test_a_leaver_is_subtracted_at_a_member_that_has_loaded_no_data(tmp_path):
    federation = Federation(linear(SKEWED)).fit(X[SHARED])
    bare = [Device(d.head, d.tail, d.classes, outputs="probabilities") for d in federation.devices]
    for k, (device, loaded) in enumerate(zip(federation.devices, bare, strict=True)):
        device.save(tmp_path / str(k))
        loaded.load(tmp_path / str(k))
    found, wanted = (one.leave(2).predict(X[QUERIES]) for one in (Federation(bare), federation))
    assert found.classes == wanted.classes and (found.labels == wanted.labels).mean() > 0.95


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_a_slice_of_the_small_sites():
    x, y = patients(1200, 0, base=-1)
    cases = small_sites.cases(0, [("made up", x, y, np.arange(len(y)) % 3)])
    table = small_sites.summary(small_sites.sweep(list(cases)[:3]))
    assert list(table.index) == list(small_sites.METHODS)
    assert table.loc["the default", "AUC"] > table.loc["the default, without peers", "AUC"] + 0.02
