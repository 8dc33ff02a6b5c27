"""Peers die, stall and talk nonsense; the hub dies; frames are lost; members come and go."""

import asyncio
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from nats.errors import StaleConnectionError
from released.pinned import QUERIES
from support.network import NAMES, in_process, status, until
from support.stalling import stalling

from cefi import CefiError, CefiWarning, Message
from cefi.member.fit_server import FitServer
from cefi.network import asking, frames
from cefi.network.switchboard import Switchboard


def assert_answers_as(member, federation, origin, **options):
    found, wanted = member.predict(QUERIES), federation.predict(QUERIES, origin, **options)
    np.testing.assert_allclose(found.scores, wanted.scores, atol=1e-5)
    return found


def test_a_dead_peer_is_left_out_and_serves_again_once_restarted(fitted, net):
    federation = in_process()
    fitted[1].close()
    with pytest.warns(CefiWarning, match="lacks b: it is not connected"):
        assert assert_answers_as(fitted[0], federation, 0, absent=1).missing == [1]
    lines = status(net.folder / "c").splitlines()
    assert lines[0].startswith(f"a  here: fit {fitted[0].fit_name[:12]} (cefi_strict); accepts")
    assert lines[1] == "b  away: it is not connected"
    assert_answers_as(net.member("b"), federation, 1)
    assert not assert_answers_as(fitted[0], federation, 0).missing


def test_a_peer_that_stalls_or_talks_nonsense_is_left_out(fitted, monkeypatch):
    federation, answer, over = in_process(), FitServer.answer, threading.Event()
    logits = torch.zeros(len(QUERIES), 6)
    faults = {
        "NaN or infinite": lambda: Message("classify", {"logits": logits / 0}),
        r"the shape \[99, 6\], not \[100, 6\]": lambda: Message("classify", {"logits": logits[1:]}),
        "answered 'other'": lambda: Message("other", {"logits": logits}),
        "met a KeyError; see its own log$": lambda: {}["a private value"],
        "not answered for 2 s": over.wait,  # it never would, so the query ends by its time-out
    }
    fitted[0].timeout = 2
    try:
        for cause, fault in faults.items():
            monkeypatch.setattr(
                FitServer, "answer", lambda d, *a, f=fault: f() if d.name == "c" else answer(d, *a)
            )
            with pytest.warns(CefiWarning, match=f"lacks c: .*{cause}"):
                assert assert_answers_as(fitted[0], federation, 0, absent=2).missing == [2]
    finally:
        over.set()


def test_lost_and_repeated_frames_change_nothing(net, monkeypatch):
    publish, draws, copies = Switchboard.publish, random.Random(0), []

    async def unreliable(*arguments, **options):
        copies.append(draws.choice([0, 1, 1, 1, 1, 2, 3]))
        for _ in range(copies[-1]):
            await publish(*arguments, **options)

    monkeypatch.setattr(Switchboard, "publish", unreliable)
    monkeypatch.setattr(asking, "FIRST_WAIT", 0.01)
    monkeypatch.setattr(frames, "PIECE", 3000)
    monkeypatch.setattr(frames, "PUSHED", 1000)
    members, federation = net.members(["cefi"]), in_process("cefi")
    members[0].fit()
    for origin, member in enumerate(members):
        assert not assert_answers_as(member, federation, origin).missing
    assert copies.count(0) > 20 and copies.count(3) > 20


def stalled_fit(net, name, lead):
    """A fit that has begun, and stands still at `name` until its flag is removed."""
    flag, pool = net.folder / f"stall-{name}", ThreadPoolExecutor(1)
    net.callback(pool.shutdown, wait=False)
    flag.touch()
    net.callback(flag.unlink, missing_ok=True)
    fitting = pool.submit(lead)
    until(flag.with_suffix(".reached").exists)
    return flag, fitting


def test_a_member_killed_in_a_fit_leaves_the_previous_one(net):
    first, third, second = net.member("a", patience=2), net.member("c"), net.process("b")
    before, after = in_process(), in_process(seed=1)
    first.fit()
    flag, fitting = stalled_fit(net, "b", lambda: first.fit(members=NAMES, seed=1))
    second.kill()
    with pytest.raises(CefiError, match="the fit failed at b"):
        fitting.result()
    flag.unlink()
    net.process("b")
    assert_answers_as(third, before, 2)
    first.fit(seed=1)
    assert_answers_as(third, after, 2)


def test_a_leader_killed_in_a_fit_finishes_by_the_same_command(net):
    flag = net.folder / "stall-c"
    second, third = net.member("b"), net.member("c", own=stalling("c", flag))
    before, after = in_process(), in_process(seed=1)
    with net.member("a") as first:
        earlier = first.fit().fit_name
    command = ("a", "--fit", "cefi_strict", "--seed", "1")
    flag, leader = stalled_fit(net, "c", lambda: net.process(*command))
    assert not assert_answers_as(second, before, 1).missing
    leader.result().kill()
    flag.unlink()
    with pytest.warns(CefiWarning, match="lacks a"):
        assert_answers_as(second, before, 1, absent=0)
    net.process(*command)
    until(lambda: earlier not in (second.fit_name, third.fit_name))
    assert not assert_answers_as(second, after, 1).missing


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
@pytest.mark.parametrize("is_back_in_time", [True, False])
def test_a_hub_killed_in_a_fit(is_back_in_time, net):
    first, second = net.member("a", patience=60 if is_back_in_time else 2), net.member("b")
    net.member("c", own=stalling("c", net.folder / "stall-c"))
    before, after = in_process(), in_process(seed=1)
    first.fit()
    flag, fitting = stalled_fit(net, "c", lambda: first.fit(seed=1))
    net.hub.kill()
    net.hub.wait()
    flag.unlink()
    second.timeout = 1
    with pytest.warns(CefiWarning, match="the hub cannot be reached"):
        assert second.predict(QUERIES).missing == [0, 2]
    second.timeout = 30
    if not is_back_in_time:
        assert "the hub cannot be reached" in str(fitting.exception())
    net.start_hub()
    if is_back_in_time:
        fitting.result()
    else:
        until(lambda: not second.predict(QUERIES).missing)
        assert_answers_as(second, before, 1)
        first.fit(seed=1)
    assert_answers_as(second, after, 1)


def test_a_member_closes_at_the_moment_that_it_loses_the_hub(net):
    member = net.member("a")
    link = member._service.link
    net.hub.send_signal(signal.SIGSTOP)  # so that the client stays in its wait for the line's end
    asyncio.run_coroutine_threadsafe(
        link.board.client._process_op_err(StaleConnectionError()), link._loop
    )
    member.close()
    assert not link._thread.is_alive()


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_one_joins_and_one_leaves_while_the_others_answer(net):
    two, three, last = (in_process(names=names) for names in (["a", "b"], NAMES, ["b", "c"]))
    net.relist(["a", "b"])
    first, second = net.member("a"), net.member("b")
    first.fit()
    done, answers = threading.Event(), []

    def keep_asking():
        while not done.wait(0.05):
            answers.append(second.predict(QUERIES).scores)

    def seen(federation, origin, **options):
        wanted = federation.predict(QUERIES, origin, **options).scores
        same = lambda found: found.shape == wanted.shape and np.allclose(found, wanted, atol=1e-5)  # noqa: E731
        return until(lambda: any(map(same, answers)), 30)

    with ThreadPoolExecutor(1) as pool:
        asker = pool.submit(keep_asking)
        try:
            assert seen(two, 1)
            net.relist(NAMES)
            third = net.member("c").fit()
            assert seen(three, 1)
            net.relist(["b", "c"])  # the hub drops a, which is still running
            assert seen(three, 1, absent=0)
            third.fit()
            assert seen(last, 0) and second.members == ["b", "c"]
        finally:
            done.set()
    asker.result()
