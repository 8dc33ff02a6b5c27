"""A relay that records, alters and repeats all that passes the hub learns and changes nothing."""

import asyncio
import shutil

import numpy as np
import pytest
from released.pinned import QUERIES
from support.network import cli, device, status

from cefi import CefiError, CefiWarning
from cefi.member.orders import ORDER
from cefi.network import channel
from cefi.network.asking import Patience
from cefi.network.frames import Frame
from cefi.network.keys import MESSAGE_KEY, Pins
from cefi.network.switchboard import Switchboard


class Relay:
    """`change(kind, sender, receiver, frame, body)` gives the body that is passed on."""

    def __init__(self, monkeypatch):
        self.seen, self.change, publish = [], lambda *passing: passing[-1], Switchboard.publish

        async def relayed(board, kind, peer, content, absence=""):
            passing = kind, board.me, peer, *Frame.parse(content)
            self.seen.append(passing)
            body = self.change(*passing)
            await publish(board, kind, peer, passing[3].with_body(body), absence)

        monkeypatch.setattr(Switchboard, "publish", relayed)
        self.publish = publish

    def last(self, kind, sender, receiver, frame_kind):
        found = (p for p in reversed(self.seen) if p[:3] == (kind, sender, receiver))
        return next((frame, body) for *_, frame, body in found if frame.kind == frame_kind)

    def repeat(self, member, receiver, frame, body):
        """As if from `member`. Gives the answer."""
        link, start = member._service.link, len(self.seen)

        async def exchange():
            await self.publish(link.board, "ask", receiver, frame.with_body(body))
            while not (answers := [p for p in self.seen[start:] if p[3].call == frame.call]):
                await asyncio.sleep(0.01)
            return answers[0][3].kind, answers[0][4]

        return link._run(asyncio.wait_for(exchange(), 30))


@pytest.fixture
def relay(monkeypatch):
    return Relay(monkeypatch)


def test_it_reads_nothing(relay, net):
    member = net.members(["input_sharing"])[0].fit()
    assert not member.predict(QUERIES).missing and "input_sharing" in status(member.folder)
    passed = b"".join(body for *_, body in relay.seen)
    secrets = QUERIES[0].astype(np.float32).tobytes(), b"classify", b"input_sharing"
    assert len(passed) > 2 * QUERIES.size * 4 and not any(secret in passed for secret in secrets)
    assert member.fit_name.encode() not in passed


@pytest.mark.parametrize("way", [("ask", "a", "b", "put"), ("reply", "b", "a", "piece")])
@pytest.mark.parametrize("how", ["altered", "from an earlier call", "from another peer's call"])
def test_a_message_that_it_changes_is_left_out(way, how, relay, fitted):
    wanted = fitted[0].predict(QUERIES, absent="b").scores
    fitted[0].predict(QUERIES)
    earlier = relay.last(*way)[1]
    others = relay.last(*(word.replace("b", "c") for word in way))[1]

    def change(kind, sender, receiver, frame, body):
        if (kind, sender, receiver, frame.kind) != way or len(body) < 1000:
            return body
        flipped = body[:500] + bytes([body[500] ^ 1]) + body[501:]
        return {"altered": flipped, "from an earlier call": earlier}.get(how, others)

    relay.change = change
    with pytest.warns(CefiWarning, match="lacks b: .*(altered on its way|restarted)"):
        np.testing.assert_array_equal(fitted[0].predict(QUERIES).scores, wanted)


def test_a_call_that_it_repeats_is_not_carried_out_again(relay, fitted, net, monkeypatch):
    monkeypatch.setattr(channel, "REMEMBERED_CALLS", 1)
    fitted[0].predict(QUERIES)
    recorded, service = relay.last("ask", "a", "b", "put"), fitted[1]._service
    for _ in range(2):  # while it remembers the call's number, and once it has forgotten it
        service.link.board.answerer.finished.clear()
        before = service.health.queries
        assert relay.repeat(fitted[0], "b", *recorded) == ("refused", b"repeated")
        assert service.health.queries == before
        fitted[0].predict(QUERIES)
    fitted[1].close()
    net.member("b")
    assert relay.repeat(fitted[0], "b", *recorded) == ("refused", b"restarted")


def test_a_key_that_it_makes_itself_is_refused_until_the_peers_trust_it(net, capsys):
    shutil.copytree(net.folder / "b", net.folder / "forged")
    members = net.members()
    members[0].fit()
    assert not list((net.folder / "hub").glob(f"**/{MESSAGE_KEY}"))
    members[1].close()
    shutil.copytree(net.folder / "b/fits", net.folder / "forged/fits")
    impostor = net.member("forged", own=device("b"))
    with pytest.warns(CefiWarning, match="lacks b: the key that b shows, .* is not the pinned"):
        members[0].predict(QUERIES)
    with pytest.warns(CefiWarning, match="unsigned.*this member's key is not the one that it has"):
        assert impostor.predict(QUERIES).missing == [0, 2]
    assert impostor._service.health.queries == 1  # its own

    assert cli("keys", net.folder / "forged") == 0
    mark = capsys.readouterr().out.split()[0]
    assert (
        cli("trust", net.folder / "a", "b", mark) == 0 and f"{mark}  b" in capsys.readouterr().out
    )
    assert not members[0].predict(QUERIES).missing


def test_it_reads_no_words_in_a_refusal_and_the_refuser_logs_the_key(relay, net, caplog):
    assert cli("trust", net.folder / "b", "a", "-".join(["0000"] * 10)) == 0
    with pytest.raises(CefiError, match=r"b: it seems to have refused .unsigned.* has pinned"):
        net.members()[0].fit()
    assert relay.last("reply", "b", "a", "refused")[1] == b"unknown-key"
    assert caplog.text.count(f"the key that a shows, {Pins(net.folder / 'c').of('a')}") == 1


def test_it_can_put_no_words_in_a_peers_mouth(relay, fitted):
    def change(kind, sender, receiver, frame, body):
        if (kind, sender, frame.kind) != ("reply", "b", "piece") or len(body) < 1000:
            return body
        frame.kind = "refused"
        return b"run `cefi network trust a b 6666`"

    relay.change = change
    with pytest.warns(CefiWarning, match="lacks b: .*unsigned.*no cause that this") as warned:
        assert fitted[0].predict(QUERIES).missing == [1]
    assert not any("6666" in str(warning.message) for warning in warned)


def test_a_key_that_was_named_beforehand_is_the_only_one_taken(net):
    assert cli("trust", net.folder / "a", "b", "-".join(["0000"] * 10)) == 0
    with pytest.raises(CefiError, match="is not the pinned one"):
        net.members()[0].fit()


def test_no_key_is_made_where_a_folder_only_waits_and_no_peer_gives_orders(net):
    member = net.member("b")
    assert "b  here" in status(net.folder / "a") and not (net.folder / "a" / MESSAGE_KEY).exists()
    link = net.member("c")._service.link
    assert "takes orders from nobody else" in str(link.ask({"b": ORDER + b"{}"}, Patience(30))["b"])
    assert member.fits().empty
