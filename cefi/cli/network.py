"""`cefi network`: set a federation up, run its hub and its members, and look after them."""

import argparse
import json
import logging
import os
import shlex
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cefi.core.errors import CefiError, unknown
from cefi.core.imports import loaded

if TYPE_CHECKING:
    from cefi.member.fits import Fits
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
    command("ready", "check, without the hub, that the member answers by its live fit")
    command("keys", "show the fingerprints of the member's key and of its peers'")
    add = command("trust", "accept only this key from a peer")
    add("name", metavar="PEER")
    add("fingerprint", metavar="FINGERPRINT")


def network(args: argparse.Namespace) -> int:
    actions = {"setup": _setup, "revoke": _setup, "hub": _hub, "member": _member}
    actions |= {"status": _status, "ready": _ready, "keys": _keys, "trust": _keys}
    actions.get(args.action, _fits)(args)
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
    """It waits for those who are away. Any other failure ends a member only if it has no fit."""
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


def _fits(args: argparse.Namespace) -> None:
    from cefi.member.fits import Fits
    from cefi.member.orders import Order
    from cefi.network.roster import Roster

    Roster.read(args.folder)
    changes = {
        "promote": lambda fits: fits.promoted(args.name),
        "rollback": Fits.rolled_back,
        "pin": lambda fits: fits.but(is_pinned=True),
        "unpin": lambda fits: fits.but(is_pinned=False),
    }
    if args.action == "fit":
        Order(**{key: getattr(args, key) for key in Order.model_fields}).give(args.folder)
    elif args.action in changes:
        Fits.change(args.folder, changes[args.action])
    fits = Fits.read(args.folder)
    print(json.dumps(fits.rows()) if getattr(args, "json", False) else _listed(fits))


def _listed(fits: "Fits") -> str:
    entries = (
        f"{row['fit'][:12]}  {row['state']:<12}  {row['time'] or 'no time'}  {row['method']}, "
        f"led by {row['leader'] or 'one'} among {', '.join(row['members'])}\n"
        f"{'':14}{row['check'] or 'not checked yet'}"
        for row in fits.rows()
    )
    return "\n".join(entries) or "It has no fit."


def _status(args: argparse.Namespace) -> None:
    from cefi.network.status import Survey

    try:
        survey = Survey.of(args.folder)
    except CefiError as error:
        if args.json:
            print(json.dumps({"members": {}, "problems": [str(error)]}))
        raise
    print(json.dumps(survey.as_json()) if args.json else survey)
    if problems := list(survey.problems()):
        raise CefiError("\ncefi: ".join(problems))


def _ready(args: argparse.Namespace) -> None:
    from cefi.network.status import check_ready

    print(check_ready(args.folder))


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
