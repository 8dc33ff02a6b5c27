"""A member as a service: it starts whatever is down, runs once, and says what is wrong."""

import asyncio
import json
import logging
import multiprocessing
import shutil
from collections import Counter

import numpy as np
import pytest
from released.pinned import QUERIES
from support.network import NAMES, cli, device, until

from cefi import CefiError, CefiWarning
from cefi.network import asking, frames, switchboard
from cefi.network.asking import Patience
from cefi.network.frames import Frame
from cefi.network.link import Link
from cefi.network.switchboard import Switchboard


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_it_starts_without_the_hub_or_its_peers_and_keeps_trying(fitted, net):
    first, wanted = fitted[0].fit_name, fitted[1].predict(QUERIES, absent=["a", "c"]).scores
    for member in fitted:
        member.close()
    net.hub.kill()
    net.hub.wait()
    leader = net.process("a", "--fit", "cefi_strict", "--patience", "1")
    member = net.member("b")
    np.testing.assert_array_equal(member.predict(QUERIES).scores, wanted)
    assert cli("ready", net.folder / "a") == 0 and not member.is_connected
    net.start_hub()
    assert until(lambda: member.fit_name != first) and member.members == ["a", "b"]
    said = (net.folder / "a.log").read_text()
    assert f"is waiting for the hub, and answers by the fit {first[:12]}" in said
    assert "WARNING the fit goes on without c" in said
    leader.kill()
    leader.wait()
    assert cli("ready", net.folder / "a") == 1


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_fork_answers_and_leaves_its_parent_as_it_was(fitted):
    wanted, forks = fitted[0].predict(QUERIES).scores, multiprocessing.get_context("fork")

    def answer():
        found = fitted[0].predict(QUERIES)
        assert not found.missing and np.allclose(found.scores, wanted)
        fitted[0].close()

    child = forks.Process(target=answer, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0 and cli("ready", fitted[0].folder) == 0
    assert not fitted[1].predict(QUERIES).missing and not fitted[0].predict(QUERIES).missing


def test_a_second_copy_of_a_folder_is_refused_also_if_both_start_without_the_hub(fitted, net):
    shutil.copytree(net.folder / "b", net.folder / "copy")
    with pytest.raises(CefiError, match="b is serving already, from a copy of its folder"):
        net.member("copy", own=device("b"))
    net.hub.kill()
    net.hub.wait()
    twins = fitted[1], net.member("copy", own=device("b"))
    net.start_hub()
    until(lambda: any(twin.dismissal for twin in twins), 30)
    assert sorted(twin.is_connected for twin in twins) == [False, True]


def surveyed(folder, capsys):
    code = cli("status", folder, "--json")
    return code, json.loads(capsys.readouterr().out)


@pytest.mark.filterwarnings("ignore::cefi.CefiWarning")
def test_status_fails_with_the_cause(fitted, net, capsys):
    folder = net.folder / "a"
    before = surveyed(folder, capsys)[1]["members"]["b"]["queries"]
    fitted[0].predict(QUERIES)
    code, found = surveyed(folder, capsys)
    peer = found["members"]["b"]
    assert (code, found["problems"], peer["queries"] - before, peer["refusals"]) == (0, [], 1, 0)
    assert 1800 < peer["certificate_days"] < 1826

    (log := net.folder / "b/sent.jsonl").unlink()
    log.symlink_to("/dev/full")
    with pytest.raises(CefiError, match=r"cannot write sent\.jsonl.*No space left"):
        fitted[1].predict(QUERIES)
    assert fitted[0].predict(QUERIES).missing == [1]
    code, found = surveyed(folder, capsys)
    assert code == found["members"]["b"]["refusals"] == 1 and "No space" in found["problems"][0]
    log.unlink()

    fitted[0].fit(members=["a", "b"])
    code, found = surveyed(folder, capsys)
    assert code == 1 and "fits differ" in found["problems"][0]
    for member in fitted:
        member.close()
    assert cli("status", folder) == 1 and capsys.readouterr().err.count("is away") == 3
    net.hub.kill()
    net.hub.wait()
    assert "cannot reach the hub" in surveyed(folder, capsys)[1]["problems"][0]


def test_it_logs_each_fit_and_says_so_if_it_no_longer_accepts_its_method(net, caplog):
    with caplog.at_level(logging.INFO, "cefi"):
        member = net.members(["cefi_moments"])[0].fit()
    assert "by cefi_moments, which a led among a, b, c" in caplog.text
    member.close()
    with pytest.warns(CefiWarning, match="which this member does not accept. It answers alone"):
        assert net.member("a", None).fit_name is None
    assert cli("ready", member.folder) == 1


def test_the_log_of_what_was_sent_is_bounded(fitted):
    fitted[0]._service.log.lines.most_bytes = 2000
    for _ in range(30):
        fitted[0].predict(QUERIES[:1])
    sizes = [path.stat().st_size for path in fitted[0].folder.glob("sent.jsonl*")]
    assert sizes and len(sizes) <= 2 and max(sizes) < 2300


def test_over_a_slow_link_each_piece_is_sent_once_and_few_are_in_flight(net, monkeypatch):
    names, size = [f"m{k}" for k in range(12)], 3 * frames.PIECE
    publish, pieces, waiting, line = Switchboard.publish, Counter(), [], asyncio.Lock()
    hear = Switchboard._hear_reply

    async def counted(board, kind, peer, content, absence=""):
        frame, body = Frame.parse(content)
        if len(body) == frames.PIECE:
            pieces[board.me, frame.index] += 1
            waiting.append(pieces.total() - len(heard))
        await publish(board, kind, peer, content, absence)

    async def slowly(board, message):
        async with line:
            if len(message.data) > frames.PIECE:
                await asyncio.sleep(0.03)
                heard.append(None)
            await hear(board, message)

    async def handle(peer, request):
        return bytes(size)

    heard = []
    monkeypatch.setattr(asking, "FIRST_WAIT", 0.005)
    monkeypatch.setattr(Switchboard, "publish", counted)
    net.relist([*NAMES, *names])
    for name in names:
        net.callback(Link(net.folder / name, handle).close)
    monkeypatch.setattr(Switchboard, "_hear_reply", slowly)
    net.callback((leader := Link(net.folder / "a")).close)
    replies = leader.ask(dict.fromkeys(names, b""), Patience(30, renews=True))
    assert list(map(len, replies.values())) == [size] * len(names)
    assert set(pieces.values()) == {1} and max(waiting) <= switchboard.DOWNLOADS
