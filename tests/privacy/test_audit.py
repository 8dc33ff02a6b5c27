import numpy as np
import pandas as pd
import pytest
from support.members import QUERIES, QUICK, SETTINGS, SHARED, SKEWED, X, Y, linear, skewed
from support.settings import read_by

from cefi import CefiError, Device, Federation

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


def audited(devices, method=QUICK, inputs=X, origin=0, attacks="ridge", **settings):
    federation = Federation(devices, method, settings=read_by(method, SETTINGS) | settings)
    return federation.audit(inputs[QUERIES], inputs[SHARED], origin, attacks=attacks)


def test_a_newcomer_learns_that_a_plain_head_hides_nothing_and_nothing_changes():
    federation, newcomer = skewed(), linear(SKEWED)[0]
    before = [device.layers for device in federation.devices]
    audit = federation.audit(X[QUERIES], X[SHARED], newcomer)
    assert audit.variance_recovered > 0.9 and audit.scores.loc["nothing"].item() == pytest.approx(
        0, abs=1e-4
    )
    assert np.abs(audit.reconstructions - X[QUERIES]).mean() < 0.01
    assert f"could recover {audit.variance_recovered:.0%}" in repr(audit)
    assert [device.layers for device in federation.devices] == before and newcomer.layers is None


def test_least_squares_rebuilds_a_scikit_learn_devices_queries_exactly():
    audit = audited(linear(SKEWED), attacks="least_squares")
    assert (np.abs(audit.reconstructions - X[QUERIES]).max(1) < 0.5 / 16).mean() > 0.95


def test_a_device_alone_sees_what_a_defence_hides():
    alone = linear(SKEWED)[:1]
    narrow = audited(alone, defence={"width": 4, "bits": 8})
    assert narrow.variance_recovered < 0.5 < audited(alone).variance_recovered
    assert narrow.defence == "width=4 bits=8"
    silent = audited(alone, "cefi_moments")
    assert not silent.sends_queries and silent.variance_recovered < 1e-4


def test_loaded_layers_are_audited_under_their_own_defence():
    devices = linear(SKEWED)
    Federation(devices, QUICK, settings=read_by(QUICK, SETTINGS) | {"defence": {"width": 4}}).fit(
        X[SHARED]
    )
    assert Federation(devices).audit(X[QUERIES], X[SHARED], attacks="ridge").defence == "width=4"


def test_the_columns_of_an_unscaled_frame_that_the_head_drops_stay_hidden():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(len(X), 3)), columns=[*"abc"])
    frame = frame * [1e6, 1e-3, 1] + [0, 0, 1e3]
    device = Device(lambda rows: np.asarray(rows)[:, 1:], lambda f: f, [0, 1])
    federation = Federation([device], QUICK, settings=read_by(QUICK, SETTINGS))
    found = federation.audit(frame.iloc[QUERIES], frame.iloc[SHARED], attacks="ridge").by_column
    assert found["a"] < 0.02 and found["c"] > 0.95


def test_images_get_an_ssim_wherever_their_colours_stand():
    images = (X * 255).astype(np.uint8).reshape(-1, 8, 8, 1)
    device = Device(lambda rows: rows.reshape(len(rows), -1) / 255, lambda f: f[:, :6], set(Y))
    audit = audited([device], inputs=images)
    assert audit.scores["ssim"]["ridge"] > 0.95 > audit.scores["ssim"]["nothing"]
    assert np.abs(audit.reconstructions - images[QUERIES]).mean() < 5


def test_a_users_attack_is_run_and_checked():
    def first(heard):
        return heard.shared[[0] * len(heard.messages)]

    assert audited(linear(SKEWED)[:1], attacks=first).scores["variance_recovered"]["first"] < 0
    with pytest.raises(CefiError, match="must give finite numbers of the shape"):
        audited(linear(SKEWED)[:1], attacks=lambda heard: heard.shared[:2])
    with pytest.raises(CefiError, match="gave NaN or infinity"):
        audited(linear(SKEWED)[:1], attacks=lambda heard: first(heard) / 0)
    with pytest.raises(CefiError, match="needs images"):
        audited(linear(SKEWED)[:1], attacks="decoder")
