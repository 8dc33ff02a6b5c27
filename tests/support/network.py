"""A federation on loopback, with a real hub. Members are threads, or processes to kill."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from released import pinned

from cefi import Federation, Member
from cefi.cli import main
from cefi.network.hub import command, reload
from cefi.network.setting_up import set_up
from cefi.network.status import Survey
from cefi.stored.releases import Releases
from support.settings import read_by

NAMES = ["a", "b", "c"]
SETTINGS = {**pinned.SETTINGS, "ce": {"epochs": 4, "width": 16, "batch_size": 64, "lr": 0.01}}
SETTINGS["deep"] = {"width": 16, "min_steps": 20, "passes": 1, "ratio_passes": 1, "lr": 0.01}
STRICT = read_by("cefi_strict", SETTINGS)
# Each worker's own, and below those that the system hands out, so that nothing takes one first.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
PORTS = iter(range(20000 + 500 * WORKER, 20500 + 500 * WORKER))


def device(name):
    """Its secret is fixed, so that a fit over the hub can be compared with one in a process."""
    own = pinned.devices()[NAMES.index(name)]
    own.store.releases = Releases(secret=name)
    return own


def in_process(method="cefi_strict", names=NAMES, seed=0, devices=None):
    devices = devices or [device(name) for name in names]
    options = {"settings": read_by(method, SETTINGS), "seed": seed, "compute_on": "cpu"}
    return Federation(devices, method, **options).fit(pinned.SHARED)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def status(folder):
    return str(Survey.of(folder))


def cli(*words):
    return main(["network", *map(str, words)])


def free_address():
    for port in PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return f"127.0.0.1:{port}"
    raise AssertionError("no port is free")


class Net(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.address = folder, free_address()

    def set_up(self, names=NAMES, **options):
        set_up(self.folder, names, self.address, **options)

    def _spawn(self, words, log, **options):
        with log.open("w") as file:
            process = subprocess.Popen(words, stdout=file, stderr=file, **options)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def start_hub(self):
        words, folder = command(self.folder)
        self.hub_log = folder / "log"
        self.hub = self._spawn(words, self.hub_log, cwd=folder)
        until(lambda: "Server is ready" in self.hub_log.read_text())

    def relist(self, names, **options):
        before = self.hub_log.read_text().count("Reloaded server configuration")
        self.set_up(names, **options)
        assert reload(self.folder)
        until(lambda: self.hub_log.read_text().count("Reloaded server configuration") > before)

    def member(self, name, methods=("cefi_strict",), own=None, shared=pinned.SHARED, **options):
        """Its fits go live unchecked, unless a test says otherwise."""
        usual = {"settings": SETTINGS, "compute_on": "cpu", "timeout": 30, "go_live": "always"}
        options = usual | options
        if methods and options["settings"]:
            options["settings"] = read_by(methods[0], options["settings"])
        found = Member(self.folder / name, own or device(name), shared, methods, **options)
        return self.enter_context(found)

    def members(self, *arguments, **options):
        return [self.member(name, *arguments, **options) for name in NAMES]

    def process(self, name, *flags):
        """A member from the command line, whose model is in `support.stalling`."""
        words = [sys.executable, "-m", "cefi", "network", "member", str(self.folder / name)]
        words += [f"support.stalling:{name}", "--shared", "released.pinned:SHARED"]
        words += ["--settings", "support.network:STRICT", "--accept", "cefi_strict"]
        words += ["--go-live", "always", *flags]
        log, tests = self.folder / f"{name}.log", Path(__file__).parents[1]
        stall = {"STALL": str(self.folder / f"stall-{name}")}
        process = self._spawn(words, log, cwd=tests, env=os.environ | stall)
        until(lambda: ", and answers" in log.read_text() or process.poll() is not None)
        assert ", and answers" in log.read_text(), log.read_text()
        return process
