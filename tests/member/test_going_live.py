"""Only a better fit goes live, among members that run the default over a hub."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from support.clinics import clinic, patients
from support.members import OWN, QUERIES, SHARED, X, Y
from support.network import NAMES

from cefi import CefiWarning, Device
from cefi.member.staging import Staging

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
HELD = {"a": [0, 1], "b": [1, 2], "c": [3, 4, 5]}
SHARED_SETS = pytest.mark.parametrize("shared", [X[SHARED], None], ids=["shared", "made up"])


def digits(name, rows=OWN, rotates=False, has_data=True, **options):
    rows = rows[np.isin(Y[rows], HELD[name])]
    rows = rows[(Y[rows] != 1) | (rows % 2 == NAMES.index(name))]
    data = X[rows], 3 + (Y[rows] - 2) % 3 if rotates else Y[rows]
    model = LogisticRegression(C=10).fit(*data)
    return Device.from_sklearn(model, data=data if has_data else None, secret=name, **options)


def start(net, name, own, shared, methods=None, **options):
    return net.member(name, methods, own, shared, settings=None, go_live="checked", **options)


def three(net, shared, **options):
    return [start(net, name, digits(name), shared, **options) for name in NAMES]


def accuracy(member):
    return (member.predict(X[QUERIES]).labels == Y[QUERIES]).mean()


def last_check(member):
    return member.fits()["check"].iloc[-1]


@pytest.mark.parametrize("has_shared_set", [True, False])
def test_a_peer_gone_wrong_does_not_lower_a_small_sites_auc(has_shared_set, net):
    shared, (queries, truth) = patients(400, 8)[0] if has_shared_set else None, patients(4000, 9)
    rows = [patients(count, seed) for seed, count in enumerate([150, 600, 1500])]
    small, _, peer = (start(net, n, clinic(r), shared) for n, r in zip(NAMES, rows, strict=True))

    def auc():
        return roc_auc_score(truth, small.predict(queries).probabilities[:, 1])

    assert peer.fit().fit_name == small.fit_name
    assert "150 own rows, left out in turn, its log loss is" in last_check(small)
    before, (inputs, labels) = auc(), rows[2]
    peer.fit(device=clinic((inputs * 1000, labels)))
    assert auc() > before - 0.01, last_check(small)
    good = small.fit_name
    peer.fit(device=clinic((inputs, 1 - labels)))
    assert small.fit_name == good and "it drops the peers ['c']" in last_check(small)


@SHARED_SETS
def test_an_absent_members_classes_do_not_vanish(shared, net):
    first, second, third = three(net, shared, patience=1)
    whole, before = first.fit(members=NAMES).fit_name, accuracy(first)
    third.close()
    with pytest.warns(CefiWarning, match=r"only staged.*has lost the classes \['3', '4', '5'\]"):
        second.fit()
    assert first.fit_name == second.fit_name == whole and accuracy(first) == before > 0.7
    start(net, "c", digits("c"), shared).fit()
    assert first.fit_name == second.fit_name != whole


@SHARED_SETS
@pytest.mark.parametrize("has_data", [True, False], ids=["labels", "no labels"])
def test_labels_rotated_among_classes_that_it_lacks_stay_staged(has_data, shared, net):
    member = start(net, "a", digits("a", has_data=has_data), shared)
    _, peer = (start(net, name, digits(name), shared) for name in "bc")
    good, before = member.fit().fit_name, accuracy(member)
    peer.fit(device=digits("c", rotates=True))
    assert member.fit_name == good and "own rows cannot vouch" in last_check(member)
    assert accuracy(member.promote()) < before - 0.1


@pytest.mark.parametrize(
    ("has_data", "has_shared_set"), [(True, True), (True, False), (False, True)]
)
def test_a_join_and_refits_on_more_rows_go_live(has_data, has_shared_set, net):
    """With neither, no made-up row is of its class 0, and so a join does change its answers."""
    shared = X[SHARED] if has_shared_set else None
    member = start(net, "a", digits("a", OWN[:360], has_data=has_data), shared)
    _, newcomer = (
        start(net, "b", digits("b"), shared),
        start(net, "c", digits("c", OWN[:360]), shared),
    )
    member.fit(members=["a", "b"])
    newcomer.fit()
    newcomer.fit(device=digits("c"))
    member.fit(device=digits("a", has_data=has_data))
    assert list(member.fits()["state"]) == ["earlier"] * 3 + ["live"], list(member.fits()["check"])
    assert ("left out in turn, its log loss" in last_check(member)) == has_data
    assert "that of the live fit" in last_check(member) or not has_data


def test_a_retraining_on_wrong_labels_stays_staged(net):
    member, *_ = three(net, X[SHARED])
    good, (inputs, labels) = member.fit().fit_name, member.device.data
    data = inputs[:60], np.random.default_rng(0).permutation(np.array(labels[:60], int))
    member.fit(device=Device.from_sklearn(LogisticRegression().fit(*data), data=data))
    assert member.fit_name == good and "the rows from before the retraining" in last_check(member)


def test_a_fit_without_one_who_was_taken_off_the_list_goes_live_unless_classes_vanish(net):
    first, second, _ = three(net, X[SHARED])
    first.fit()
    net.relist(["a", "c"])
    first.fit()
    assert "has lost the classes ['2']" in last_check(first)
    net.relist(NAMES)
    first.promote()
    second.close()
    start(net, "b", digits("c"), X[SHARED]).fit()
    net.relist(["a", "b"])
    assert first.fit().members == ["a", "b"] and "goes on without ['c']" in last_check(first)


@pytest.mark.parametrize("is_held_out", [True, False])
def test_training_rows_are_never_said_to_be_left_out(is_held_out, net):
    rows = QUERIES[Y[QUERIES] < 2][:50]
    own = digits("a", held_out=(X[rows], Y[rows]) if is_held_out else None)
    member = start(net, "a", own, X[SHARED], ["cefi_moments"])
    start(net, "b", digits("b"), X[SHARED], ["cefi_moments"])
    check = last_check(member.fit(members=["a", "b"]).fit(members=["a", "b"]))
    name = "50 held-out rows" if is_held_out else f"{len(own.data[1])} training rows"
    assert check.startswith(f"passed: on {name}, its log loss is") and "left out" not in check


def test_a_fit_whose_made_up_rows_are_gone_stays_staged(net, monkeypatch):
    member, *_ = three(net, None)
    first, verdict = member.fit().fit_name, Staging._verdict
    monkeypatch.setattr(Staging, "_verdict", lambda s, f: s.store.made_up.clear() or verdict(s, f))
    assert member.fit().fit_name == first and "lost in a restart" in last_check(member)
