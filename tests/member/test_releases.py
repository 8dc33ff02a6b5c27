"""What a member sends of its records over many fits, restarts and retrainings."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support.members import EVEN, QUERIES, SHARED, X, Y
from support.network import NAMES, cli

from cefi import CefiError, Device
from cefi.network.envelopes import opened
from cefi.network.sent_log import SentLog

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


def trained(name, strength=10, without=None, **options):
    """A new device each time, and so with a new secret of its own."""
    rows = EVEN[NAMES.index(name)]
    model, rows = LogisticRegression(C=strength).fit(X[rows], Y[rows]), rows[Y[rows] != without]
    return Device.from_sklearn(model, data=(X[rows], Y[rows]), **options)


def start(net, name, own=None, shared=X[SHARED], settings=None):
    return net.member(name, None, own or trained(name), shared, settings=settings)


@pytest.fixture
def told(monkeypatch):
    """The class scores that b has sent, fit by fit."""
    found, sealed = [], SentLog.sealed

    def noted(log, receiver, envelope, message):
        content = sealed(log, receiver, envelope, message)
        is_told = message.operation == "tell_claims" and message.tensors
        if is_told and log.lines.path.parent.name == "b":
            found.append(opened(content)[1]["scores"].numpy())
        return content

    monkeypatch.setattr(SentLog, "sealed", noted)
    return found


@pytest.mark.parametrize("defence", [{"bits": 8}, {"clip": 1}, {"noise": 0.1}], ids=str)
def test_under_a_defence_all_have_one_fit(defence, net):
    members = [start(net, name, settings={"defence": defence}) for name in NAMES]
    members[0].fit()
    assert len({member.fit_name for member in members}) == 1
    assert cli("status", members[1].folder) == 0
    assert (members[1].predict(X[QUERIES]).labels == Y[QUERIES]).mean() > 0.9


def test_one_whose_records_have_changed_sends_a_new_message_at_a_join(net, told):
    leader, member = start(net, "a"), start(net, "b")
    leader.fit(members=["a", "b"])
    member.close()
    member = start(net, "b", trained("b", without=5))
    assert member.fit_name == leader.fit_name  # its model is the same, so the old layers load
    start(net, "c").fit()
    assert [scores.shape[1] for scores in told] == [6, 5]


def test_its_noise_repeats_after_a_restart_and_after_a_retraining(net, told):
    leader, member = start(net, "a"), start(net, "b")
    leader.fit(members=["a", "b"])
    member.close()
    member = start(net, "b")
    leader.fit(members=["a", "b"])
    member.fit(members=["a", "b"], device=trained("b", strength=1)).close()
    start(net, "b", trained("b", strength=1))
    leader.fit(members=["a", "b"])

    assert len(told) == 3
    for scores in told[1:]:
        np.testing.assert_array_equal(scores, told[0])


def test_its_refits_are_counted_over_restarts_and_retrainings(net):
    def fit(first_shared_row, strength):
        shared = X[SHARED[first_shared_row:]]
        own = trained("b", strength, release_limit=2)
        with start(net, "a", shared=shared) as leader, start(net, "b", own, shared):
            leader.fit(members=["a", "b"])

    fit(0, strength=10)
    fit(1, strength=1)
    with pytest.raises(CefiError, match=r"at b: .*has already sent 2 different messages"):
        fit(2, strength=3)
    fit(1, strength=3)
