"""What the network costs on loopback. Times are by the clock, so use a quiet machine."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import torch

from benchmarks.loopback import CLASSES, METHOD, device, echoing, federation, samples
from benchmarks.measure import medians
from cefi import Federation, Member, Message
from cefi.methods.catalogue import Settings
from cefi.network.channel import Channel
from cefi.network.envelopes import Envelope, sealed

SHARED, BATCH, QUERIES = 10_000, 1000, 100_000


def _fit(member: Member, members: int) -> None:
    member.fit(members=[f"m{k}" for k in range(members)])


def _size(name: str, width: int) -> int:
    message = Message("classify", {name: torch.zeros(1, width)})
    return len(sealed(Envelope(purpose="query", fit="0" * 32), message))


def against_one_process(data_dir: Path) -> Iterator[str]:
    shared, queries = samples(SHARED, 0)[0], samples(BATCH, 1)[0]
    with federation(3, SHARED) as (member, _):
        local = Federation([device(k) for k in range(3)], METHOD, compute_on="cpu")
        near, far = medians(3, lambda: local.fit(shared), lambda: _fit(member, 3))
        yield f"a strict fit: {far:.1f} s against {near:.1f} s in one process, {far / near:.2f}x"

        sizes, row = (
            (_size("embedding", Settings().gcca.width), _size("logits", CLASSES)),
            queries[:1],
        )
        with echoing(member.folder.parent, *sizes) as echo:
            works = (lambda: local.predict(row), lambda: member.predict(row), echo)
            for pace, calls in (("now and then", 1), ("back to back", 100)):
                near, far, bare = (1000 * s for s in medians(2000 // calls, *works, calls=calls))
                yield (
                    f"one row, {pace}: {far:.2f} ms against {near:.2f} ms in one process. It adds "
                    f"{far - near:.2f} ms, {(far - near) / bare:.1f}x a bare echo's {bare:.2f} ms"
                )

        near, far = medians(30, lambda: local.predict(queries), lambda: member.predict(queries))
        same = (local.predict(queries).labels == member.predict(queries).labels).sum()
        yield (
            f"batches of {BATCH}: {BATCH / far:,.0f} rows a second against {BATCH / near:,.0f} "
            f"in one process; {same} labels are equal"
        )


def _in_the_clear(self: Channel, context: bytes, public: bytes, content: bytes) -> bytes:
    return content


def cost_of_secrecy(data_dir: Path) -> Iterator[str]:
    """Against a second federation, whose members neither sign nor encrypt."""
    queries = samples(BATCH, 1)[0]
    both: dict[str, Any] = {"_sealed": _in_the_clear, "_opened": _in_the_clear}
    with ExitStack() as stack:
        with patch.multiple(Channel, **both):  # the peers are forked, and so stay that way
            plain = stack.enter_context(federation(3, 1000))[0]
        channel = plain._service.link._channel
        assert channel
        vars(channel).update({name: partial(work, channel) for name, work in both.items()})
        secret = stack.enter_context(federation(3, 1000))[0]
        for member in (plain, secret):
            _fit(member, 3)
        for rows, turns in ((queries, 100), (queries[:1], 500)):
            clear, hidden = medians(turns, *(partial(m.predict, rows) for m in (plain, secret)))
            yield (
                f"{len(rows):,} rows: {1000 * hidden:.1f} ms against {1000 * clear:.1f} ms in the "
                f"clear, which costs {1 - clear / hidden:.0%} of the throughput"
            )


def many_queries(data_dir: Path) -> Iterator[str]:
    with federation(3, 1000) as (member, peers):
        _fit(member, 3)
        processes, row, missed = [psutil.Process(), psutil.Process(peers[0])], samples(1, 1)[0], 0
        for number in range(1, QUERIES + 1):
            missed += len(member.predict(row).missing)
            if number in (QUERIES // 100, QUERIES // 2, QUERIES):
                own, peer = (process.memory_info().rss / 1e6 for process in processes)
                sizes = f"the origin holds {own:.1f} MB, and a peer {peer:.1f} MB"
                yield f"after {number:,} queries, {sizes}; {missed} answers were missing"


def many_members(data_dir: Path) -> Iterator[str]:
    queries, labels = samples(BATCH, 1)
    with federation(30, 2000) as (member, _):
        [fit] = medians(1, lambda: _fit(member, 30))
        [query] = medians(200, lambda: member.predict(queries[:1]))
        found = member.predict(queries)
    local = Federation([device(k) for k in range(30)], METHOD, compute_on="cpu").fit(
        samples(2000, 0)[0]
    )
    same = (local.predict(queries).labels == found.labels).sum()
    yield (
        f"{len(found.devices)} members, 2,000 shared samples: a fit takes {fit:.0f} s, and one row "
        f"{1000 * query:.0f} ms. Accuracy is {(found.labels == labels.numpy()).mean():.3f}, and "
        f"{same} of {BATCH} labels are those of one process"
    )
