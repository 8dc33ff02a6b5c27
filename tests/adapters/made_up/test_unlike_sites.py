"""Sites whose columns, units or words differ still cooperate, and are told what differs."""

import warnings

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.tables import MEASURES, measured, member

from cefi import CefiError, CefiWarning, Device, Federation

SIZES = (40, 400, 400)  # the first site is small, and has most to gain or lose


def patients(rows, seed):
    frame, ill = measured(rows, seed)
    return frame.assign(sex=np.random.default_rng(seed).choice(["male", "female"], rows)), ill


def same(frame):
    return frame


def in_fahrenheit(frame):
    return frame.assign(heat=frame["heat"] * 1.8 + 32)


def in_letters(frame):
    return frame.assign(sex=frame["sex"].map({"male": "M", "female": "F"}))


def fitted(forms, shared=None, sizes=SIZES):
    """Each site's AUC on new patients, together and alone, and the fit's warnings."""
    sites = [patients(rows, k) for k, rows in enumerate(sizes)]
    devices = [
        member((form(frame), ill), name=f"site {k}", secret=k)
        for k, (form, (frame, ill)) in enumerate(zip(forms, sites, strict=True))
    ]
    with warnings.catch_warnings(record=True, action="always", category=CefiWarning) as caught:
        federation = Federation(devices).fit(shared)
    frame, ill = patients(2000, 7)
    risks = [
        (federation.predict(form(frame), k).probabilities, devices[k].run(form(frame))[1])
        for k, form in enumerate(forms)
    ]
    together, alone = np.array([[roc_auc_score(ill, p[:, 1]) for p in two] for two in risks]).T
    return together, alone, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("shared", [None, patients(500, 8)[0]], ids=["made up", "given"])
@pytest.mark.parametrize(("form", "column"), [(in_fahrenheit, "heat"), (in_letters, "sex")])
@pytest.mark.parametrize("odd", [0, 2], ids=["small site", "large site"])
def test_a_site_in_other_units_or_words_is_told_so_and_harms_nobody(odd, form, column, shared):
    together, _, (warning,) = fitted([form if k == odd else same for k in range(3)], shared)
    assert f"site {odd}" in warning and f"{column!r}" in warning and "'age'" not in warning
    assert (together > fitted([same] * 3, shared)[0] - 0.015).all()


@pytest.mark.parametrize("shared", [None, patients(500, 8)[0]], ids=["made up", "given"])
@pytest.mark.parametrize(
    "form",
    [lambda frame: frame.assign(age=frame["age"] + 25), lambda frame: frame.assign(sex="female")],
    ids=["older patients", "women only"],
)
def test_a_real_difference_between_sites_is_no_fault(form, shared):
    assert fitted([same, same, form], shared)[2] == []


def without(*names):
    return lambda frame: frame.drop(columns=list(names)).iloc[:, ::-1]


def test_a_new_site_learns_from_peers_that_each_have_only_some_of_its_columns():
    (frame, ill), (queries, truth) = patients(60, 0), patients(2000, 7)
    devices = [Device.from_data((frame[ill == 0], ill[ill == 0]), secret=0)]
    for k, form in enumerate([without("heat"), without("bmi", "sex")], 1):
        frame, ill = patients(400, k)
        devices.append(member((form(frame), ill), secret=k))
    risks = Federation(devices).fit().predict(queries, 0).probabilities[:, 1]
    assert roc_auc_score(truth, risks) > 0.7


def test_other_columns_harm_nobody_and_a_site_keeps_the_gain_of_one_that_only_it_has():
    sizes = (150, 400, 400)  # with 40 rows, chance alone moves the AUC by 0.03
    together, alone, warned = fitted([same, without("heat"), without("heat", "bmi")], None, sizes)
    assert warned == [] and (together > alone - 0.02).all()
    assert together[0] > fitted([without("heat")] * 3, None, sizes)[0][0] + 0.05


def test_a_site_with_no_column_in_common_is_told_so():
    def renamed(frame):
        return frame.add_prefix("own ")

    together, alone, (warning,) = fitted([same, same, renamed])
    assert "site 2" in warning and "no column in common" in warning
    assert together[2] > alone[2] - 0.02


def test_arrays_of_other_widths_are_refused_since_their_columns_have_no_names():
    frame, ill = measured(100, 0)
    devices = [Device.from_data((frame[MEASURES[:k]].to_numpy(), ill)) for k in (3, 4)]
    with pytest.raises(CefiError, match=r"same columns, and these have \[3, 4\]"):
        Federation(devices).fit()
