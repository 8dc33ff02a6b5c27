"""A federation on loopback for the benchmarks: a hub, and each peer in a process of its own."""

import asyncio
import multiprocessing
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from nats.aio.client import Client
from nats.aio.msg import Msg
from torch import Tensor, nn

from cefi import Device, Member
from cefi.network.connection import connect
from cefi.network.hub import command
from cefi.network.roster import Roster, subject
from cefi.network.setting_up import set_up

CLASSES, COLUMNS, FEATURES = 10, 64, 512
METHOD = "cefi_strict"  # under the default, no query crosses the network
ECHOES = ["echo-0", "echo-1", "echo-2"]


def samples(count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Made up: noise around each class's centre."""
    centres = np.random.default_rng(0).normal(size=(CLASSES, COLUMNS)) / 2
    draws = np.random.default_rng([1, seed])
    labels = draws.integers(CLASSES, size=count)
    inputs = centres[labels] + draws.normal(size=(count, COLUMNS))
    return torch.tensor(inputs).float(), torch.tensor(labels)


@cache
def device(position: int, same_head: bool = False) -> Device:
    """Random features, and the nearest mean of half of the classes."""
    torch.manual_seed(0 if same_head else position)
    head = nn.Sequential(nn.Linear(COLUMNS, FEATURES), nn.ReLU()).requires_grad_(False)
    classes = [(3 * position + k) % CLASSES for k in range(5)]
    inputs, labels = samples(2000, 100 + position)
    own = torch.isin(labels, torch.tensor(classes))
    means = torch.stack([head(inputs[labels == label]).mean(0) for label in classes])
    tail = nn.Linear(FEATURES, len(classes))
    tail.load_state_dict({"weight": means, "bias": -means.square().sum(1) / 2})
    return Device(head, tail, classes, data=(inputs[own], labels[own]), name=f"m{position}")


def member(folder: Path, position: int, shared: int) -> Member:
    own = folder / f"m{position}"
    return Member(
        own,
        device(position),
        samples(shared, 0)[0],
        [METHOD],
        compute_on="cpu",
        patience=600,
        go_live="always",
    )


def _serve(folder: Path, position: int, shared: int) -> None:
    member(folder, position, shared).serve_forever()


def _echo(folder: Path) -> None:
    async def answer(message: Msg) -> None:
        """The request starts with the size of its reply."""
        size = int.from_bytes(message.data[:4])
        await client.publish(subject("reply", ECHOES[0], folder.name), bytes(size))

    client, loop = Client(), asyncio.new_event_loop()
    loop.run_until_complete(connect(client, folder, Roster.read(folder), {"ask": answer}))
    loop.run_forever()


@contextmanager
def echoing(folder: Path, request: int, reply: int) -> Iterator[Callable[[], None]]:
    """One round trip to two peers, with nothing but nats-py, over the same hub and TLS."""
    heard, client, loop = asyncio.Queue[Msg](), Client(), asyncio.new_event_loop()
    own, content = folder / ECHOES[0], reply.to_bytes(4).ljust(request)

    async def trip() -> None:
        for peer in ECHOES[1:]:
            await client.publish(subject("ask", peer, ECHOES[0]), content)
        for _ in ECHOES[1:]:
            await heard.get()

    loop.run_until_complete(connect(client, own, Roster.read(own), {"reply": heard.put}))
    try:
        yield lambda: loop.run_until_complete(trip())
    finally:
        loop.run_until_complete(client.close())


@contextmanager
def hub(names: list[str]) -> Iterator[Path]:
    """Runs a hub for these members, and gives the folder that holds theirs."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        set_up(Path(temporary), names, address)
        words, home = command(Path(temporary))
        server = stack.enter_context(subprocess.Popen(words, cwd=home, stderr=subprocess.PIPE))
        stack.callback(server.kill)
        assert server.stderr
        next(line for line in server.stderr if b"Server is ready" in line)
        yield Path(temporary)


@contextmanager
def federation(members: int, shared: int) -> Iterator[tuple[Member, list[int]]]:
    """The first member, in this process, once all are there; and its peers' process numbers."""
    forks = multiprocessing.get_context("fork")  # the peers then share torch's memory
    names = [f"m{k}" for k in range(members)]
    with hub([*names, *ECHOES]) as folder, ExitStack() as stack:

        def start(work: Callable[..., None], *arguments: Any) -> int:
            process = forks.Process(target=work, args=arguments)
            process.start()
            stack.callback(process.kill)
            return process.pid or 0

        for name in ECHOES[1:]:
            start(_echo, folder / name)
        peers = [start(_serve, folder, k, shared) for k in range(1, members)]
        first = stack.enter_context(member(folder, 0, shared))
        while not all((folder / name / ".lock").exists() for name in names):
            time.sleep(0.1)
        time.sleep(2)  # for them to connect
        yield first, peers
