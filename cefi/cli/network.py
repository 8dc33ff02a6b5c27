"""`cefi network`: set a federation up, start its hub or a member, and see who is there."""

import argparse
import logging
import os
import shlex
import signal
import sys
from pathlib import Path
from typing import Any

from cefi.core.errors import CefiError
from cefi.core.imports import resolve


def add_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="action", required=True)
    setup = commands.add_parser("setup", help="make the hub's folder, and one for each member")
    setup.add_argument("folder", type=Path, metavar="DIR")
    setup.add_argument("members", nargs="+", metavar="NAME")
    setup.add_argument("--hub", metavar="HOST:PORT", help="as members reach it; default: loopback")
    setup.add_argument(
        "--certificate", action="append", default=[], metavar="NAME=FILE", help="a member's own"
    )

    hub = commands.add_parser("hub", help="run the hub")
    hub.add_argument("folder", type=Path, metavar="DIR")
    hub.add_argument("--host", metavar="ADDRESS", help="where to listen; default: 127.0.0.1")

    member = commands.add_parser("member", help="run a member until it is stopped")
    member.add_argument("folder", type=Path, metavar="MEMBER_DIR")
    member.add_argument("device", metavar="MODULE:DEVICE", help="a Device, or a function for one")
    member.add_argument("--shared", metavar="MODULE:NAME", help="likewise; tables need none")
    member.add_argument("--accept", action="append", metavar="METHOD", help="default: cefi_auto")
    member.add_argument("--settings", metavar="MODULE:NAME", help="a mapping, as for Federation")
    member.add_argument("--fit", metavar="METHOD", help="lead a fit of it, and then serve")
    member.add_argument("--seed", type=int, default=0, metavar="N", help="of that fit")
    member.add_argument(
        "--patience", type=float, default=60, metavar="SECONDS", help="for a silent peer, in a fit"
    )

    status = commands.add_parser("status", help="show who is there, and with which fit")
    status.add_argument("folder", type=Path, metavar="MEMBER_DIR")


def network(args: argparse.Namespace) -> int:
    {"setup": _setup, "hub": _hub, "member": _member, "status": _status}[args.action](args)
    return 0


def _setup(args: argparse.Namespace) -> None:
    from cefi.network.hub import HUB, PID, set_up

    brought = {}
    for word in args.certificate:
        name, equals, file = word.partition("=")
        if not equals:
            raise CefiError(f"--certificate takes NAME=FILE, not {word!r}")
        brought[name] = Path(file)
    set_up(args.folder, args.members, args.hub, brought)
    folder, pid = shlex.quote(str(args.folder)), args.folder / HUB / PID
    print(f"Hand each member its own folder in {folder}, and keep {HUB}/ for the hub's host.")
    for name in brought:
        print(f"{name} must put its key in its folder, as key.pem.")
    print(f"Start the hub with: cefi network hub {folder}")
    if pid.exists():
        print(f"If it is running, tell it of the change: kill -HUP $(cat {shlex.quote(str(pid))})")


def _hub(args: argparse.Namespace) -> None:
    from cefi.network.hub import command

    words, folder = command(args.folder, args.host)
    os.chdir(folder)
    os.execv(words[0], words)


def _named(path: str) -> Any:
    from cefi.core.registry import IMPORT_PATH

    if not IMPORT_PATH.fullmatch(path):
        raise CefiError(f"{path!r} is no import path, such as my_model:device")
    found = resolve(path)
    return found() if callable(found) else found


def _member(args: argparse.Namespace) -> None:
    from cefi.api.device import Device
    from cefi.api.member.member import Member

    sys.path.append(str(Path.cwd()))
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("cefi").setLevel(logging.INFO)
    if not isinstance(device := _named(args.device), Device):
        raise CefiError(f"{args.device} is a {type(device).__name__}, and no cefi.Device")
    methods = args.accept or ([args.fit] if args.fit else None)
    settings = _named(args.settings) if args.settings else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    shared = _named(args.shared) if args.shared else None
    with Member(
        args.folder, device, shared, methods, settings=settings, patience=args.patience
    ) as me:
        try:
            print(f"{me.name} is connected.", flush=True)
            if args.fit:
                me.fit(args.fit, seed=args.seed)
            me.serve_forever()
        except KeyboardInterrupt:
            print(f"{me.name} has stopped.")


def _status(args: argparse.Namespace) -> None:
    from cefi.network.status import status

    print(status(args.folder))
