"""Under an epsilon, a peer sees nothing of a member's records but its noisy message."""

import json

import pytest
from released.staged_member import QUERIES, SETTINGS, SHARED, device
from support.network import cli

from cefi import CefiError, Message
from cefi.member.checking import Verdict
from cefi.member.fit_server import FitServer
from cefi.member.fits import KEPT
from cefi.member.staging import Staging
from cefi.methods.cefi_auto.method import Auto
from cefi.network.asking import Patience
from cefi.network.envelopes import Envelope, sealed
from cefi.network.status import STATUS
from cefi.protocol.node import Node

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")


def start(net, name, own=None, **options):
    options = {"settings": SETTINGS, "go_live": "checked", **options}
    return net.member(name, None, own or device(name), SHARED, **options)


@pytest.fixture
def pair(net):
    net.relist(["a", "b"])
    return start(net, "a"), start(net, "b")


def asked(peer, request):
    return peer._service.link.ask({"b": request}, Patience(30))["b"]


def seen_by(leader, fits):
    """All that b tells of these fits, with their random names replaced by their numbers."""
    queries = [sealed(Envelope(purpose="query", fit=fit), Message("classify")) for fit in fits]
    status = json.loads(asked(leader, STATUS))
    del status["refusals"]  # it counts those of earlier calls too
    seen = str([status, *(str(asked(leader, query)) for query in queries)])
    for number, fit in enumerate(fits):
        seen = seen.replace(fit, f"#{number}").replace(fit[:12], f"#{number}")
    return seen


def test_a_leader_of_free_refits_sees_the_same_whatever_the_checks_say(pair, monkeypatch):
    leader, member = pair
    views, lives = [], []
    for passes in (True, False):
        monkeypatch.setattr(Staging, "_verdict", lambda _, __, p=passes: Verdict(p, "by a record"))
        fits = [leader.fit().fits()["fit"].iloc[-1] for _ in range(KEPT + 1)]
        views.append(seen_by(leader, fits))
        lives.append(member.fit_name in fits)
    assert views[0] == views[1] and "'fit': '#4'" in views[0]
    assert lives == [True, False] and member.device.privacy_spent[0] == 4


def test_its_own_operator_sees_the_live_fit_and_a_peers_does_not(pair, capsys):
    leader, member = pair
    first = leader.fit().fit_name
    member.pin()
    second = leader.fit().fit_name
    for folder, shown in ((member.folder, first), (leader.folder, second)):
        cli("status", folder, "--json")
        status = json.loads(capsys.readouterr().out)["members"]["b"]
        assert (status["fit"], status["hides_live_fit"]) == (shown, shown == second)


@pytest.mark.parametrize("stage", ["learning", "storing", "checking"])
def test_a_failure_after_its_message_looks_like_a_success(stage, pair, monkeypatch, caplog):
    leader, member = pair
    good = [leader.fit().fit_name for _ in range(KEPT)]
    before = seen_by(leader, good)
    owner, name, is_its_own = {
        "learning": (Node, "handle", lambda node, m: node.position and "learn" in m.operation),
        "storing": (FitServer, "_store_layers", lambda server, *_: server.name == "b"),
        "checking": (Staging, "_verdict", lambda staging, _: staging.store.name == "b"),
    }[stage]
    sound = getattr(owner, name)

    def failing(*given):
        if is_its_own(*given):
            raise ArithmeticError("a record's value")
        return sound(*given)

    monkeypatch.setattr(owner, name, failing)
    assert seen_by(leader, [*good[1:], leader.fit().fit_name]) == before
    assert member.fit_name == good[-1] and "a record's value" in caplog.text
    assert member.fits()["check"].iloc[-1].startswith("failed: it could not be tried")


def test_it_sends_nothing_once_it_has_begun_to_learn(pair, monkeypatch):
    fit = Auto.fit

    def prying(method, peers):
        fit(method, peers)
        peers.ask({1: Message("recall_claims")})

    monkeypatch.setattr(Auto, "fit", prying)
    with pytest.raises(CefiError, match="failed at b: it refused: under an epsilon"):
        pair[0].fit()


def test_why_it_cannot_take_part_stays_in_its_own_log(net, caplog):
    net.relist(["a", "b"])
    own = device("b")
    own.class_counts["2"] += 1
    leader, _ = start(net, "a"), start(net, "b", own)
    with pytest.raises(CefiError, match=r"b: it refused: .* names no cause; see its own log\.$"):
        leader.fit()
    assert "its class_counts differ" in caplog.text


def test_what_it_agrees_to_after_a_restart_does_not_show_its_verdict(pair, net):
    leader, member = pair
    member.pin()
    leader.fit()
    assert member.fit_name is None
    member.close()
    again = start(net, "b", settings=None).pin(False)
    assert leader.fit().fit_name == again.fit_name and again.device.privacy_spent[0] == 4
    assert len(again.predict(QUERIES).labels) == len(QUERIES)


def test_a_join_names_no_fit_of_the_leaders_and_costs_the_others_nothing(net, monkeypatch):
    leader, member = start(net, "a"), start(net, "b")
    leader.fit(members=["a", "b"])
    propose, bases = FitServer.propose, []
    monkeypatch.setattr(FitServer, "propose", lambda *a: bases.append(a[3].base) or propose(*a))
    start(net, "c", device("a", first_row=30))
    assert member.fit().fits()["members"].iloc[-1] == ["a", "b", "c"]
    assert bases == [""] * 3 and leader.device.privacy_spent[0] == 4
