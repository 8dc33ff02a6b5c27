"""A transport that puts each participant in a process of its own, and passes only bytes."""

import json
import multiprocessing
import sys
import traceback
from collections import Counter

import safetensors.torch
import torch

from cefi import Device, Message
from cefi.api.participant import DeviceParticipant
from cefi.api.resolved import ResolvedMethod
from cefi.protocol.node import SERVER, Host, Node
from cefi.protocol.peers import Peers
from cefi.protocol.transport import Transport

CPU = torch.device("cpu")


def packed(message):
    tensors = {name: value.detach().contiguous().clone() for name, value in message.tensors.items()}
    about = {"operation": message.operation, "round": str(message.round)}
    return safetensors.torch.save(tensors, about)


def header(content):
    return json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])


def unpacked(content):
    about = header(content)["__metadata__"]
    return Message(about["operation"], safetensors.torch.load(content), int(about["round"]))


class Piped(Transport):
    def __init__(self, pipe):
        self.pipe = pipe

    def deliver(self, sender, messages):
        self.pipe.send(("deliver", {to: packed(message) for to, message in messages.items()}))
        return {peer: unpacked(reply) for peer, reply in self.pipe.recv().items()}


class Process:
    """One participant. It reads its own file, and no other."""

    def __init__(self, position, pipe):
        self.position, self.pipe = position, pipe

    def begin(self, folder, method, settings, seed):
        sys.path.append(folder)
        self.own = torch.load(f"{folder}/{self.position}.pt", weights_only=False)
        device = self.own.get("device") or Device.of_server()
        me, chosen = (
            DeviceParticipant(device, CPU, self.own["shared"]),
            ResolvedMethod.of(method, settings),
        )
        self.node = Node(self.position, me, seed, Host(CPU))
        self.method = chosen.at(self.node)
        return chosen.spec.has_server, chosen.spec.cooperates

    def peers(self, members):
        return Peers(self.position, members, Piped(self.pipe), self.node.handle)

    def fit(self, members):
        self.method.coordinate(self.peers(members))

    def handle(self, content):
        return packed(self.node.handle(unpacked(content)))

    @torch.no_grad()
    def ask(self, members):
        return self.method.answer(self.own["queries"], self.peers(members)).scores


def serve(position, pipe):
    process = Process(position, pipe)
    while call := pipe.recv():
        try:
            pipe.send(("done", getattr(process, call[0])(*call[1:])))
        except Exception:
            pipe.send(("failed", traceback.format_exc()))


class Apart:
    """Passes the processes' bytes on. `crossed` counts them, by the headers alone."""

    def __init__(self, count):
        context, self.members = multiprocessing.get_context("spawn"), list(range(count))
        self.pipes, self.processes, self.crossed = {}, [], Counter()
        for position in (*self.members, SERVER):
            self.pipes[position], theirs = context.Pipe()
            self.processes.append(context.Process(target=serve, args=(position, theirs)))
            self.processes[-1].start()

    def call(self, position, *words):
        pipe = self.pipes[position]
        pipe.send(words)
        while (said := pipe.recv())[0] == "deliver":
            pipe.send({to: self._carry(to, content) for to, content in said[1].items()})
        assert said[0] == "done", said[1]
        return said[1]

    def _carry(self, receiver, content):
        reply = self.call(receiver, "handle", content)
        for name, entry in (*header(content).items(), *header(reply).items()):
            if "data_offsets" in entry:
                start, end = entry["data_offsets"]
                self.crossed[name.partition("/")[0]] += end - start
        return reply

    def fit(self, folder, method, settings, seed):
        self.crossed.clear()
        for position in self.pipes:
            has_server, cooperates = self.call(
                position, "begin", str(folder), method, settings, seed
            )
        if cooperates:
            self.call(SERVER if has_server else 0, "fit", self.members)
        else:
            for member in self.members:
                self.call(member, "fit", [member])
        return dict(self.crossed)

    def ask(self, origin):
        self.crossed.clear()
        return self.call(origin, "ask", self.members), self.crossed.total()

    def stop(self):
        for process in self.processes:
            process.kill()
            process.join()
