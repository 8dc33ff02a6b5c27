"""The commands of `cefi network` that look after a member: its fits, its health and its queries."""

import argparse
import json
from typing import TYPE_CHECKING, Any

from cefi.core.errors import CefiError

if TYPE_CHECKING:
    from cefi.member.fits import Fits
    from cefi.member.query_log import Tally

SHOWN_DECISIONS, SHOWN_COLUMNS = 5, 3


def fits(args: argparse.Namespace) -> None:
    """Carries out `fit`, `promote`, `rollback`, `pin` or `unpin`, and lists the stored fits."""
    from cefi.member.fits import Fits
    from cefi.member.orders import Order
    from cefi.network.roster import Roster

    Roster.read(args.folder)
    if args.action == "fit":
        Order(**{key: getattr(args, key) for key in Order.model_fields}).give(args.folder)
    elif args.action != "fits":
        name = getattr(args, "name", None)
        Fits.change(args.folder, lambda index: index.decided(args.action, name))
    index = Fits.read(args.folder)
    print(json.dumps(index.rows()) if getattr(args, "json", False) else _listed(index))


def _listed(index: "Fits") -> str:
    entries = [
        f"{row['fit'][:12]}  {row['state']:<12}  {row['time'] or 'no time'}  {row['method']}, "
        f"led by {row['leader'] or 'one'} among {', '.join(row['members'])}\n"
        f"{'':14}{row['check'] or 'not checked yet'}"
        for row in index.rows()
    ]
    decisions = [
        f"{decision.time:%Y-%m-%dT%H:%M:%SZ}  {decision}"
        for decision in index.decisions[-SHOWN_DECISIONS:]
    ]
    return "\n".join([*(entries or ["It has no fit."]), *decisions])


def status(args: argparse.Namespace) -> None:
    """Shows every member's status, and fails if any has a problem."""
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


def ready(args: argparse.Namespace) -> None:
    """Shows the status of the process on this host, and fails unless it answers by its live fit."""
    from cefi.network.status import Status, local_status

    try:
        found = local_status(args.folder)
    except CefiError as error:
        found = Status.model_construct(problems=[str(error)])
    if not found.fit and not found.problems:
        found.problems.append("it has no fit yet, and answers alone")
    if args.json:
        print(json.dumps({"is_ready": not found.problems, **found.model_dump()}))
    if found.problems:
        raise CefiError("; ".join(found.problems))
    if not args.json:
        print(found)


def screening(args: argparse.Namespace) -> None:
    """Shows what the member made of each peer in a fit."""
    from cefi.member.fits import Fits
    from cefi.network.roster import Roster

    Roster.read(args.folder)
    index = Fits.read(args.folder)
    if not index.stored:
        raise CefiError("it has no fit yet")
    stored = index.stored[index.named(args.name or index.live)]
    if stored.screening is None:
        raise CefiError(f"the fit {stored.fit[:12]} shows its screening once the member serves it")
    if args.json:
        print(json.dumps({"fit": stored.fit, "peers": stored.screening}))
    elif stored.screening:
        print(f"The fit {stored.fit[:12]}:")
        width = max(map(len, stored.screening))
        for peer, row in stored.screening.items():
            print(f"{peer:<{width}}  {_screened(row)}")
    else:
        print("No peer was screened. That takes the default method, and a model or labelled rows.")


def _screened(row: dict[str, Any]) -> str:
    outcome = f"dropped, since {row['reason']}" if row["dropped"] else "kept"
    if row["alone"] is None:
        return f"{outcome}; judged by the own model, since it has no labelled rows"
    return (
        f"{outcome}; accuracy on own rows {row['alone']:.3f} alone, {row['with_peer']:.3f} with it"
    )


def queries(args: argparse.Namespace) -> None:
    """Shows, by day and by fit, how many queries were far from all that the member had seen."""
    from cefi.member.query_log import QueryLog
    from cefi.network.roster import Roster

    Roster.read(args.folder)
    tallies = QueryLog(args.folder).tallies()
    if args.json:
        print(json.dumps([vars(one) | {"far_out_share": one.far_out_share} for one in tallies]))
    else:
        print("\n".join(map(_tallied, tallies)) or "No query has been counted yet.")


def _tallied(tally: "Tally") -> str:
    counts = f"{tally.queries:,} queries, {tally.far_out:,} far out ({tally.far_out_share:.1%})"
    line = f"since {tally.since}  fit {tally.fit[:12]}  {counts}"
    odd = [f"{name!r} in {n:,}" for name, n in tally.odd_columns.most_common(SHOWN_COLUMNS)]
    return f"{line}; the odd column is {', '.join(odd)}" if odd else line
