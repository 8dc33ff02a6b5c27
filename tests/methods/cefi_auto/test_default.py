"""The default method: no query leaves, it does no worse than alone, and no one peer ruins it."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support.members import EVEN, OWN, QUERIES, SHARED, SKEWED, X, Y, accuracy, fitted, linear
from support.wires import listener

from benchmarks import site_cases, sites
from cefi import CefiError, Device, Federation
from cefi.protocol.messages import to_json

INPUTS, TRUTH = X[QUERIES], Y[QUERIES]
AT_HOME = TRUTH < 4  # of the first skewed device


@cache
def default():
    """Shared between tests, which must not change it."""
    return Federation(linear(SKEWED)).fit(X[SHARED])


def device_of(x, y, **options):
    return Device.from_sklearn(LogisticRegression(C=10).fit(x, y), data=(x, y), secret=1, **options)


def solo(device, inputs=INPUTS):
    return np.array(device.classes)[device.tail(inputs).argmax(1)]


@pytest.mark.parametrize("shared", [X[SHARED], X[SHARED[:30]], X[SHARED] * 1.2 + 0.2, None])
def test_it_gains_over_all_and_loses_nothing_at_home_with_no_query_sent_and_no_warning(shared):
    with warnings.catch_warnings(action="error"):
        federation = Federation(linear(SKEWED)).fit(shared)
        found = federation.predict(INPUTS)
    right, alone = found.labels == TRUTH, solo(federation.devices[0]) == TRUTH
    assert found.bytes_sent == 0 and not federation.screening()["dropped"].any()
    assert right[AT_HOME].mean() >= alone[AT_HOME].mean() - 0.01
    assert right.mean() > alone.mean() + 0.04


def test_a_rows_answer_does_not_depend_on_its_batch():
    whole = default().predict(INPUTS).probabilities
    for rows in ([7], np.flatnonzero(~AT_HOME)):
        part = default().predict(INPUTS[rows]).probabilities
        np.testing.assert_allclose(part, whole[rows], atol=1e-4)


def test_adapt_finds_the_share_of_foreign_queries_sends_nothing_and_is_saved(tmp_path):
    sent, wrap = listener()
    federation = Federation(linear(SKEWED), wrap=wrap).fit(X[SHARED])
    sent.clear()
    assert federation.adapt(INPUTS[AT_HOME]).foreign_share() < 0.3
    before = federation.predict(INPUTS[~AT_HOME]).confidence.mean()
    assert federation.adapt(INPUTS[~AT_HOME]).foreign_share() > 0.5
    assert federation.predict(INPUTS[~AT_HOME]).confidence.mean() > before
    assert accuracy(federation) > 0.9 and not sent
    federation.devices[0].save(tmp_path / "layers")
    (device,) = linear(SKEWED[:1])
    device.load(tmp_path / "layers")
    found, wanted = (one.predict(INPUTS).scores for one in (Federation([device]), federation))
    np.testing.assert_array_equal(found, wanted)
    with pytest.raises(CefiError, match="offers it, as cefi_auto does"):
        Federation(linear(), "cefi_moments").fit(X[SHARED]).adapt(INPUTS)


def test_a_peer_with_shifted_labels_is_dropped_and_named():
    rows = np.tile(EVEN[0], 10)
    bad = device_of(X[rows], (Y[rows] + 1) % 6, name="bad")
    federation = Federation([*linear(SKEWED), bad]).fit(X[SHARED])
    verdicts = federation.screening(1)
    assert verdicts["dropped"].to_dict() == {"0": False, "2": False, "bad": True}
    assert "other labels" in verdicts["reason"]["bad"]
    assert accuracy(federation, origin=1) == accuracy(default(), origin=1)


def test_a_claimed_count_buys_no_say():
    def inflated(factor):
        def change(message, sender):
            if sender == 2 and "class_counts" in message.tensors:
                counts = {"class_counts": message["class_counts"] * factor}
                return replace(message, tensors={**message.tensors, **counts})

        federation = Federation(linear(SKEWED), wrap=listener(change)[1]).fit(X[SHARED])
        return federation.predict(INPUTS).labels

    assert (inflated(1e6) == inflated(1)).mean() > 0.98


def test_devices_without_data_gain_too_and_a_rare_class_stays_rare():
    devices = [Device(d.head, d.tail, d.classes, outputs="probabilities") for d in linear(SKEWED)]
    federation = Federation(devices).fit(X[SHARED]).adapt(X[SHARED])
    assert accuracy(federation) > 0.85 and federation.predict(INPUTS).bytes_sent == 0
    assert not federation.screening()["dropped"].any()

    x = np.random.default_rng(0).normal(size=(3000, 4))
    y = x[:, 0] + np.random.default_rng(1).normal(size=3000) > 2.2
    models = [LogisticRegression().fit(x[k:1500:3], y[k:1500:3]) for k in range(3)]
    federation = Federation(map(Device.from_sklearn, models)).fit(x[1500:2000]).adapt(x[2000:])
    right = federation.predict(x[2000:]).labels == y[2000:]
    assert right.mean() > models[0].score(x[2000:], y[2000:]) - 0.02


def test_a_newcomer_alone_sends_a_message_and_a_leaver_is_subtracted():
    (*founders, newcomer), (sent, wrap) = linear(SKEWED), listener()
    federation = Federation(founders, wrap=wrap).fit(X[SHARED])
    two = federation.predict(INPUTS, 1).probabilities
    sent.clear()
    three = federation.join(newcomer, X[SHARED]).predict(INPUTS, 1).probabilities
    assert [sender for sender, _ in sent if sender] == [2]
    np.testing.assert_allclose(three, default().predict(INPUTS, 1).probabilities, atol=1e-4)
    np.testing.assert_allclose(federation.leave(2).predict(INPUTS, 1).probabilities, two, atol=1e-4)


@pytest.mark.parametrize("method", ["cefi_auto", "cefi_moments"])
def test_nothing_is_sent_of_a_class_of_few_records(method):
    def sent_with(record):
        rows, (sent, wrap) = OWN[Y[OWN] // 2 == 1], listener()
        small = device_of(np.vstack([X[rows], X[[record]]]), [*Y[rows], 5])
        Federation([linear(SKEWED)[0], small], method, wrap=wrap).fit(X[SHARED])
        return next(tensors for sender, tensors in sent if sender == 1)

    first, second = map(sent_with, OWN[Y[OWN] == 5][:2])
    if method == "cefi_auto":
        assert to_json(first["class_names"]) == [2, 3] and first["scores"].shape[1] == 2
    else:
        torch.testing.assert_close(first["scores"], second["scores"], rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
@pytest.mark.parametrize("method", ["cefi_auto", "cefi_strict", "cefi_plus", "cefi_moments"])
def test_a_far_out_query_gets_no_confidence(method):
    federation, rng, coded = fitted(linear(), method), np.random.default_rng(0), INPUTS.copy()
    coded[np.arange(len(coded)), rng.integers(64, size=len(coded))] = -999
    assert (federation.predict(INPUTS).familiarity == 1).mean() > 0.97
    assert federation.predict(coded).confidence.max() < 0.2
    assert (federation.predict(rng.normal(size=(300, 64))).confidence > 0.9).mean() < 0.01


def test_one_wild_record_spoils_no_mean():
    devices, wild = linear(SKEWED), X[SKEWED[0]]
    wild[0, 20] = 9999
    devices[0] = Device.from_sklearn(devices[0].tail.__self__, data=(wild, Y[SKEWED[0]]), secret=1)
    federation = Federation(devices).fit(X[SHARED])
    for origin in range(2):
        assert accuracy(federation, origin=origin) > accuracy(default(), origin=origin) - 0.04


def patients(seed, wards):
    rng = np.random.default_rng(seed)
    ill = rng.choice(["no", "flu" if seed % 2 else "gout"], 300)
    frame = pd.DataFrame(
        {
            "fever": 37 + 2 * (ill == "flu") + rng.normal(size=300) / 2,
            "urate": 300 + 200 * (ill == "gout") + 40 * rng.normal(size=300),
            "ward": rng.choice(wards, 300),
            "visits": rng.poisson(2, 300),
        }
    )
    frame.loc[0, ["ward", "visits"]] = "the minister's room", 4711
    return frame, ill


def test_frames_of_words_and_gaps_need_no_shared_set_and_their_rare_values_stay_at_home():
    (first, second), (sent, wrap) = (patients(0, [*"ab"]), patients(1, [*"bc"])), listener()
    second[0].loc[::7, "urate"] = np.nan
    devices = []
    for data, last in ((first, LogisticRegression()), (second, HistGradientBoostingClassifier())):
        words = OneHotEncoder(handle_unknown="ignore"), ["ward"]
        model = make_pipeline(make_column_transformer(words, remainder=StandardScaler()), last)
        devices.append(Device.from_sklearn(model.fit(*data), data=data))
    federation, (queries, truth) = Federation(devices, wrap=wrap).fit(), patients(3, [*"bc"])
    assert (federation.adapt(queries).predict(queries).labels == truth).mean() > 0.9
    rows = next(tensors for sender, tensors in sent if sender == 1)
    assert len(to_json(rows["columns"])["ward"]) == 2 and rows["made_up"][:, 3].max() < 20
    assert not np.isin(rows["made_up"][:, 0], second[0]["fever"]).any()
    assert federation.training_bytes["made_up"] >= rows["made_up"].nbytes


def test_what_cannot_do_without_a_shared_set_says_so():
    with pytest.raises(CefiError, match="needs a shared set"):
        Federation(linear(), "cefi_strict").fit()
    with pytest.raises(CefiError, match="cannot cover the rows that devices make up"):
        Federation(linear(), settings={"privacy": {"epsilon": 1}}).fit()
    with pytest.raises(CefiError, match="must have the same columns"):
        Federation([*linear(), device_of(X[OWN, 1:], Y[OWN])]).fit()


def test_a_slice_of_the_sweep():
    cases = [case for case in site_cases.cases(1, None) if case.name in ("wine", "cancer")]
    table = sites.summary(sites.sweep(cases))
    found = table.loc["cefi_auto"]
    assert found["origins"] == 18 and found["worse"] <= 1 and found["warned"] == 0
    assert found["own"] >= found["own, Solo"] and found["all"] > found["all, Solo"] + 0.05
    assert table.loc["bad labels", "dropped"] > 0 == found["dropped"]
