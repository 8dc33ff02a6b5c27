"""`cefi network`: set a federation up, run its hub and its members, and look after them."""

import argparse
import logging
import os
import shlex
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cefi.cli import network_care as care
from cefi.core.errors import CefiError, unknown
from cefi.core.imports import loaded

if TYPE_CHECKING:
    from cefi.member.member import Member

RETRY = 5  # seconds


def add_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="action", required=True)

    def command(name: str, about: str, folder: str = "MEMBER_DIR") -> Any:
        found = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        found.add_argument("folder", type=Path, metavar=folder)
        return found.add_argument

    add = command("setup", "make the hub's folder, and one for each member", "DIR")
    add("members", nargs="+", metavar="NAME")
    add("--hub", metavar="HOST:PORT", help="as members reach it; default: loopback")
    add("--certificate", action="append", default=[], metavar="NAME=FILE", help="a member's own")
    add = command("revoke", "stop a member's key from working, and make it a new one", "DIR")
    add("name", metavar="NAME")
    add = command("hub", "run the hub", "DIR")
    add("--host", metavar="ADDRESS", help="where to listen; default: 127.0.0.1")

    add = command("member", "run a member until it is stopped")
    add("device", metavar="MODULE:DEVICE", help="a Device, or a function for one")
    add("--shared", metavar="MODULE:NAME", help="likewise; tables need none")
    add("--accept", action="append", metavar="METHOD", help="default: cefi_auto")
    add("--settings", metavar="MODULE:NAME", help="a mapping, as for Federation")
    add("--leader", action="append", metavar="NAME", help="a peer that may lead; default: any")
    add("--go-live", choices=["checked", "always", "never"], default="checked", help="of a new fit")
    add("--fit", metavar="METHOD", help="lead a fit of it, and then serve")
    add("--seed", type=int, default=0, metavar="N", help="of that fit")
    add("--patience", type=float, default=60, metavar="SECONDS", help="for a silent peer, in a fit")

    add = command("fit", "have the running member lead a fit")
    add("method", nargs="?", metavar="METHOD", help="default: the first that it accepts")
    add("--members", nargs="+", metavar="NAME", help="who must take part; default: all that can")
    add("--seed", type=int, default=0, metavar="N")
    add(
        "--device", metavar="MODULE:DEVICE", help="a retrained model, to fit in the old one's place"
    )
    command("fits", "show the stored fits")("--json", action="store_true")
    command("promote", "put a fit live")(
        "name", nargs="?", metavar="FIT", help="default: the newest"
    )
    command("rollback", "go back to the fit that was live before")
    command("pin", "keep the live fit, and only stage new ones")
    command("unpin", "let new fits go live again")
    command("status", "show who is there, and what is wrong")("--json", action="store_true")
    add = command("ready", "check, without the hub, that the member answers by its live fit")
    add("--json", action="store_true")
    add = command("screening", "show which peers a fit has dropped, and why")
    add("name", nargs="?", metavar="FIT", help="default: the live one")
    add("--json", action="store_true")
    command("queries", "show the share of queries that were far out")("--json", action="store_true")
    command("keys", "show the fingerprints of the member's key and of its peers'")
    add = command("trust", "accept only this key from a peer")
    add("name", metavar="PEER")
    add("fingerprint", metavar="FINGERPRINT")


def network(args: argparse.Namespace) -> int:
    actions = {"setup": _setup, "revoke": _setup, "hub": _hub, "member": _member}
    actions |= {"keys": _keys, "trust": _keys}
    actions |= dict.fromkeys(("fit", "fits", "promote", "rollback", "pin", "unpin"), care.fits)
    actions |= {"status": care.status, "ready": care.ready}
    actions |= {"screening": care.screening, "queries": care.queries}
    actions[args.action](args)
    return 0


def _setup(args: argparse.Namespace) -> None:
    from cefi.network.hub import HUB, reload
    from cefi.network.setting_up import revoke, set_up

    brought, folder = {}, shlex.quote(str(args.folder))
    if args.action == "revoke":
        revoke(args.folder, args.name)
        print(f"Hand {args.name} the new certificate.pem and key.pem from its folder in {folder}.")
    else:
        for word in args.certificate:
            name, equals, file = word.partition("=")
            if not equals:
                raise CefiError(f"--certificate takes NAME=FILE, not {word!r}")
            brought[name] = Path(file)
        new = set_up(args.folder, args.members, args.hub, brought)
        print(f"Hand each member the files in its folder in {folder}, and keep {HUB}/ here.")
        print(f"New keys: {', '.join(new) or 'none'}. All the others keep theirs.")
    for name in brought:
        print(f"{name} must put its key in its folder, as key.pem.")
    if reload(args.folder):
        print("The running hub has been told of the change.")
    else:
        print(f"Start the hub with: cefi network hub {folder}")
        print("If it runs elsewhere, send it SIGHUP. Until then, it goes by the old list.")


def _hub(args: argparse.Namespace) -> None:
    from cefi.network.hub import command

    words, folder = command(args.folder, args.host)
    os.chdir(folder)
    os.execv(words[0], words)


def _member(args: argparse.Namespace) -> None:
    from cefi.member.member import Member
    from cefi.member.service import device_at

    sys.path.append(str(Path.cwd()))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.captureWarnings(True)
    logging.getLogger("cefi").setLevel(logging.INFO)
    device, methods = device_at(args.device), args.accept or ([args.fit] if args.fit else None)
    shared, settings = (loaded(path) if path else None for path in (args.shared, args.settings))
    options = {"leaders": args.leader, "go_live": args.go_live, "patience": args.patience}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Member(args.folder, device, shared, methods, settings=settings, **options) as me:
        try:
            state = "is connected" if me.is_connected else "is waiting for the hub"
            answers = f"by the fit {me.fit_name[:12]}" if me.fit_name else "alone"
            print(f"{me.name} {state}, and answers {answers}.", flush=True)
            if args.fit:
                _lead(me, args.fit, args.seed)
            me.serve_forever()
        except KeyboardInterrupt:
            print(f"{me.name} has stopped.")


def _lead(me: "Member", method: str, seed: int) -> None:
    """Leads a fit, and tries again while too many are away.

    Any other failure ends the member only if it has no fit to answer by.
    """
    from cefi.member.leading import TooFew

    while not me.dismissal:
        try:
            me.fit(method, seed=seed)
            return
        except TooFew as error:
            logging.getLogger("cefi").warning("%s It will try again.", error)
            time.sleep(RETRY)
        except CefiError as error:
            if not me.fit_name:
                raise
            logging.getLogger("cefi").error("%s", error)
            return


def _keys(args: argparse.Namespace) -> None:
    from cefi.network.keys import Keys, Pins, fingerprint
    from cefi.network.roster import Roster

    roster, pins = Roster.read(args.folder), Pins(args.folder)
    peers = [name for name in roster.members if name != roster.me]
    if args.action == "trust":
        if args.name not in peers:
            raise CefiError(unknown("peer", args.name, peers))
        pins.trust(args.name, args.fingerprint)
    print(f"{fingerprint(Keys.of(args.folder).public)}  {roster.me}, its own")
    for name in peers:
        print(f"{pins.of(name) or 'not seen yet':<49}  {name}")
