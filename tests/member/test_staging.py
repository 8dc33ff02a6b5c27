"""Each member decides which fit it answers by."""

import json
from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support.members import EVEN, QUERIES, SETTINGS, SHARED, SKEWED, X, Y, linear
from support.network import NAMES, cli, until

from cefi import CefiError, CefiWarning, Device, Federation
from cefi.member.fits import KEPT, layers_file
from cefi.member.staging import Staging
from cefi.network.envelopes import opened
from cefi.network.link import Link

pytestmark = pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
INPUTS, TRUTH = X[QUERIES], Y[QUERIES]


def start(net, name, own, methods=("cefi_auto",), **options):
    options = {"settings": SETTINGS, "go_live": "checked", **options}
    return net.member(name, methods, own, X[SHARED], **options)


def started(net, methods=("cefi_auto",), parts=SKEWED, **options):
    return list(map(partial(start, net, methods=methods, **options), NAMES, linear(parts)))


def shifted(rows=EVEN[2]):
    data = X[np.tile(rows, 10)], (Y[np.tile(rows, 10)] + 1) % 6
    return Device.from_sklearn(LogisticRegression().fit(*data), data=data)


def retrained():
    data = X[EVEN[0]], Y[EVEN[0]]
    return Device.from_sklearn(LogisticRegression(C=3).fit(*data), data=data)


def accuracy(member):
    return (member.predict(INPUTS).labels == TRUTH).mean()


def sent(member, kind):
    lines = (member.folder / "sent.jsonl").read_text().splitlines()
    return [entry for entry in map(json.loads, lines) if kind in entry["bytes"]]


@pytest.mark.parametrize("method", ["cefi_strict", "cefi_moments"])
def test_a_bad_peers_fits_neither_go_live_nor_push_the_good_one_out(method, net):
    members = [
        start(net, name, own, [method])
        for name, own in zip(NAMES, [*linear()[:2], shifted()], strict=True)
    ]
    members[2].fit()
    assert members[0].fit_name is None and accuracy(members[0]) > 0.9
    good, before = members[0].fit(members=["a", "b"]).fit_name, accuracy(members[0])
    for _ in range(KEPT + 1 if method == "cefi_moments" else 1):
        members[2].fit()
    fits = members[0].fits()
    assert (
        members[0].fit_name == members[1].fit_name == good and accuracy(members[0]) == before > 0.9
    )
    assert list(fits.iloc[-1][["state", "leader"]]) == ["staged", "c"]
    assert fits["check"].iloc[-1].startswith("failed: it is worse than the live fit")
    assert len(list((net.folder / "a/fits").glob("*.safetensors"))) == len(fits) <= KEPT + 1
    assert accuracy(members[0].promote()) < 0.5 and members[0].rollback().fit_name == good


def test_the_check_shows_no_peer_a_members_own_rows(net, monkeypatch):
    ask, asked = Link.ask, []
    monkeypatch.setattr(
        Link, "ask", lambda link, told, *rest: asked.append(told) or ask(link, told, *rest)
    )
    member = started(net, ["input_sharing"])[0].fit()
    requests = [opened(r)[1] for told in asked for r in told.values() if b"classify" in r]
    assert requests and all(np.allclose(request["input"], X[SHARED]) for request in requests)
    assert "shared samples nearest to" in member.fits()["check"].iloc[-1]


def test_a_member_says_who_may_lead(net):
    members = started(net, leaders=["a"])
    with pytest.raises(CefiError, match=r"b: it refused: it lets only \['a', 'b'\] lead"):
        members[2].fit()
    assert members[0].fit().fit_name == members[2].fit_name


def test_the_commands_work_on_a_running_member_and_one_that_only_asks_follows(net, capsys):
    members, folder = started(net), net.folder / "a"
    asker = start(net, "a", linear(SKEWED)[0], serve=False)
    with pytest.warns(CefiWarning, match="has no fit, and answers alone"):
        assert (asker.predict(INPUTS).labels == asker.device.tail(INPUTS).argmax(1)).all()
    assert (
        cli("fit", folder) == 0 and "cefi_auto, led by a among a, b, c" in capsys.readouterr().out
    )
    first, share = members[0].fit_name, members[0].adapt(INPUTS).foreign_share()
    assert (asker.fit_name, asker.foreign_share()) == (first, share)

    assert cli("pin", folder) == 0
    second = members[1].fit().fit_name
    capsys.readouterr()
    assert cli("fits", folder, "--json") == 0
    rows = json.loads(capsys.readouterr().out)
    assert [(row["state"], row["leader"]) for row in rows] == [
        ("live, pinned", "a"),
        ("staged", "b"),
    ]
    assert rows[1]["time"] and rows[1]["check"].startswith("passed")
    assert cli("promote", folder, second[:8]) == 0
    assert members[0].fit_name == asker.fit_name == second and asker.foreign_share() == share
    assert cli("rollback", folder) == 0 and members[0].fit_name == asker.fit_name == first
    assert cli("rollback", folder) == cli("promote", folder, "x") == 1


def test_a_retrained_model_is_fitted_while_the_old_one_answers(net):
    member, *_ = started(net)
    before = member.fit().pin().predict(INPUTS).scores
    assert cli("fit", member.folder, "--device", f"{__name__}:retrained") == 0
    np.testing.assert_array_equal(member.predict(INPUTS).scores, before)
    wanted = Federation([retrained(), *linear(SKEWED)[1:]]).fit(X[SHARED]).predict(INPUTS).scores
    np.testing.assert_allclose(member.promote().predict(INPUTS).scores, wanted, atol=1e-4)
    np.testing.assert_array_equal(member.rollback().predict(INPUTS).scores, before)


@pytest.mark.parametrize("leader", [0, 2])
def test_a_fit_goes_on_without_one_who_is_away_and_its_join_is_one_message(leader, net):
    own = linear(SKEWED)
    members = [start(net, name, one, patience=1) for name, one in zip("ab", own, strict=False)]
    with pytest.warns(CefiWarning, match=r"went on without \['c'\]"):
        assert members[0].fit().members == ["a", "b"]
    members.append(start(net, "c", own[2]))
    members[leader].fit()
    told = [[entry["operation"] for entry in sent(one, "scores")] for one in members]
    assert [one.count("tell_claims") for one in told] == [0, 1, 1 - leader // 2]
    whole = Federation(linear(SKEWED)).fit(X[SHARED])
    for origin, member in enumerate(members):
        found, wanted = member.predict(INPUTS), whole.predict(INPUTS, origin)
        np.testing.assert_allclose(found.probabilities, wanted.probabilities, atol=1e-4)


def test_damaged_layers_fall_back_to_the_fit_before(net, capsys):
    member, *_ = started(net)
    first, second = member.fit().fit_name, member.fit().fit_name
    member.close()
    layers_file(member.folder, second).write_bytes(b"damaged")
    with pytest.warns(CefiWarning, match=f"cannot serve the fit {second[:12]}.*by {first[:12]}"):
        assert start(net, "a", linear(SKEWED)[0]).fit_name == first
    assert cli("ready", member.folder) == 1 and "cannot read" in capsys.readouterr().err


def test_a_leader_that_dies_as_the_others_switch_takes_up_their_fit(net, monkeypatch):
    members, decide = started(net), Staging.decide
    first = members[0].fit().fit_name

    def dying(staging, fit):
        if staging.store.name == "a":
            raise SystemExit
        decide(staging, fit)

    with monkeypatch.context() as patch:
        patch.setattr(Staging, "catch_up", lambda _: None)
        patch.setattr(Staging, "decide", dying)
        with pytest.raises(SystemExit):
            members[0].fit()
        assert members[0].fit_name == first != members[1].fit_name
        members[0].close()
    again = start(net, "a", linear(SKEWED)[0])
    assert until(lambda: again.fit_name == members[1].fit_name, 10)
