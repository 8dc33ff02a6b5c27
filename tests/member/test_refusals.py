"""A member decides what it will do, and checks all that arrives."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from released.pinned import QUERIES, SHARED
from support.network import SETTINGS, until

from cefi import CefiError, CefiWarning, Message
from cefi.member.fit_server import FitServer
from cefi.member.fits import KEPT, Fits
from cefi.member.proposal import SharedSet, settings_of
from cefi.network import frames
from cefi.network.asking import Patience, PeerError
from cefi.network.envelopes import Envelope, opened, sealed
from cefi.network.frames import Frame
from cefi.network.link import Link
from cefi.network.refusals import words_for
from cefi.protocol.messages import from_json

ROWS = torch.zeros(2, 16)


@pytest.fixture
def raw(net):
    """Member a, with none of a member's manners."""
    link = Link(net.folder / "a")
    yield link
    link.close()


def told(link, content):
    return link.ask({"b": content}, Patience(30))["b"]


def operations(net, name):
    path = net.folder / name / "sent.jsonl"
    return path.read_text() if path.exists() else ""


@pytest.mark.parametrize(
    ("theirs", "cause"),
    [
        ({"methods": ["cefi"]}, r"b: .*accepts \['cefi'\], and not 'cefi_strict'"),
        ({"settings": {**SETTINGS, "gcca": {"width": 8}}}, "gcca.width is 8 here, and 16 in"),
        ({"shared": SHARED[1:]}, "differ in size: 199 samples here"),
        ({"shared": SHARED + 0.001}, "differ in content"),
        ({"shared": SHARED[::-1].copy()}, "same samples, but differ in order"),
    ],
)
def test_other_terms_are_refused_before_any_work(theirs, cause, net):
    leader, _, third = net.member("a"), net.member("b", **theirs), net.member("c")
    with pytest.raises(CefiError, match=cause):
        leader.fit()
    assert not any('"purpose": "fit"' in operations(net, name) for name in "abc")
    assert third.fit(members=["c", "a"]).predict(QUERIES).devices == [0, 1]


def test_nothing_that_a_proposal_names_is_imported(net, raw, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Method: ...")
    monkeypatch.syspath_prepend(tmp_path)
    own = settings_of(net.member("b")._service.fit_server.accepted["cefi_strict"])
    terms = {"members": ["a", "b"], "seed": 0, "shared": SharedSet.of(SHARED).model_dump()}

    def proposed(method, settings):
        content = {"proposal": from_json({**terms, "method": method, "settings": settings})}
        return told(raw, sealed(Envelope(purpose="propose", fit="x"), Message("propose", content)))

    assert "and not 'planted:Method'" in str(proposed("planted:Method", own))
    changed = {**own, "options.alignment": "planted:Method"}
    assert "the setting options.alignment" in str(proposed("cefi_strict", changed))
    assert isinstance(proposed("cefi_strict", own), bytes) and "planted" not in sys.modules


def test_every_wrong_request_is_refused_by_its_fault(fitted, raw):
    query = Envelope(purpose="query", fit=fitted[0].fit_name)
    faults = {
        "no tensor may be named 'more'": Message("classify", {"embedding": ROWS, "more": ROWS}),
        "'embedding' is missing": Message("classify"),
        "of the type torch.float64": Message("classify", {"embedding": ROWS.double()}),
        "has the shape [2, 15]": Message("classify", {"embedding": ROWS[:, 1:]}),
        "has the shape [0, 16]": Message("classify", {"embedding": ROWS[:0]}),
        "NaN or infinite": Message("classify", {"embedding": ROWS / 0}),
        "has no round 1": Message("classify", {"embedding": ROWS}, 1),
        "only in a fit": Message("distil"),
        "declares no message '__init__'": Message("__init__"),
    }
    requests = {cause: sealed(query, message) for cause, message in faults.items()}
    right = Message("classify", {"embedding": ROWS})
    requests["the fits differ"] = sealed(Envelope(purpose="query", fit="other"), right)
    requests["knows of no such fit"] = sealed(Envelope(purpose="fit", fit="other", step=1), right)
    requests["no safetensors file"] = b"\x80\x04K\x01."  # a pickle
    for cause, request in requests.items():
        answer = told(raw, request)
        assert isinstance(answer, PeerError) and cause in str(answer)
    assert opened(told(raw, sealed(query, right)))[1]["logits"].shape == (2, 6)


def framed(link, *sent):
    """The first answer to each frame, which is sent as it is."""

    async def exchange():
        heard = asyncio.Queue()
        listening = await link.board.client.subscribe("reply.a.b", cb=heard.put)
        for frame, body in sent:
            await link.board.publish("ask", "b", frame.with_body(body))
        answers = [Frame.parse((await asyncio.wait_for(heard.get(), 30)).data) for _ in sent]
        await listening.unsubscribe()
        return answers

    return link._run(exchange())


def test_an_oversized_message_is_refused_at_its_first_piece(fitted, raw):
    [(frame, why)] = framed(raw, (Frame(call="x", kind="put", size=frames.MOST_BYTES + 1), b"0"))
    assert (frame.kind, why) == ("refused", b"too-large")
    assert "over the limit of 536,870,912" in words_for(why)


def test_a_flood_is_refused_and_the_other_peers_are_served(fitted, raw):
    begun = [(Frame(call=f"x{n}", kind="put", size=2 * frames.PIECE), b"0") for n in range(100)]
    kinds = [frame.kind for frame, _ in framed(raw, *begun)]
    assert kinds == ["more"] * 16 + ["refused"] * 84
    assert fitted[2].predict(QUERIES).devices == [0, 1, 2]


def test_a_members_own_threads_are_no_flood(fitted, monkeypatch):
    gate, answer = threading.Event(), FitServer.answer
    monkeypatch.setattr(FitServer, "answer", lambda *all: gate.wait() and answer(*all))
    with ThreadPoolExecutor(40) as pool:
        asked = [pool.submit(fitted[0].predict, QUERIES[k : k + 1]) for k in range(40)]
        try:
            until(lambda: len(fitted[0]._service.link.board.calls) == frames.MOST_CALLS, 20)
        finally:
            gate.set()
    assert not any(one.result().missing for one in asked)
    labels = np.concatenate([one.result().labels for one in asked])
    np.testing.assert_array_equal(labels, fitted[0].predict(QUERIES[:40]).labels)


def test_another_version_of_the_protocol_is_told_before_any_work(net, raw, monkeypatch):
    net.member("b")
    [(frame, _)] = framed(raw, (Frame(version=frames.PROTOCOL + 1, call="x", kind="put"), b""))
    assert (frame.kind, frame.version) == ("refused", frames.PROTOCOL)
    monkeypatch.setattr(frames, "PROTOCOL", 77)  # frames keep theirs, as an older peer's would
    with pytest.raises(CefiError, match=r"version \d of the protocol, and this member 77"):
        net.member("c").fit(members=["b", "c"])
    assert not operations(net, "b")


def test_a_peer_with_another_fit_is_left_out_and_named(fitted):
    for _ in range(KEPT + 1):
        fitted[0].fit(members=["a", "b"])
    assert not fitted[2].predict(QUERIES).missing  # they keep the fit that it asks by
    for member in fitted[:2]:
        Fits.change(member.folder, lambda fits: fits.but(in_use={}))
    with pytest.warns(CefiWarning, match="lacks [ab]: it refused: the fits differ"):
        assert fitted[2].predict(QUERIES).missing == [0, 1]


def test_a_member_serves_once_and_may_ask_from_elsewhere(fitted, net):
    with pytest.raises(CefiError, match="serving already"):
        net.member("a")
    found = net.member("a", serve=False).predict(QUERIES, absent="c")
    assert (found.devices, found.missing) == ([0, 1], [])
