"""The `cefi` command. Each sub-command imports what it needs, so that help is instant."""

import argparse
import io
import json
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from cefi import __version__
from cefi.cli.network import add_commands, network
from cefi.core.errors import CefiError

READER_FLAGS = (
    *("label", "text", "site", "group", "ignore", "keep"),
    *("decimal", "encoding", "delimiter", "header", "sheet", "folders", "image_size"),
)
SUITES = ("quick", "cpu", "cifar10", "gpu", "privacy", "comparison", "standard", "paper")
GRID_FLAGS = ("partition", "devices", "encoders", "seeds")


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    # Only a first word is the suite: any later one may be the value of one of Snakemake's flags.
    verb, first, *_ = [*words, "", ""]
    if verb in ("run", "plan", "tune") and (
        first in SUITES or first.lower().endswith((".yaml", ".yml"))
    ):
        words.insert(1, "--configfile")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a class name's script
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _parser()
    args, further = parser.parse_known_args(words)
    if further and args.command not in ("run", "tune"):
        parser.error(f"unrecognised arguments: {' '.join(further)}")
    try:
        status = _dispatch(args, further)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # A reader such as `head` has seen enough. Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (CefiError, OSError) as error:
        print(f"cefi: {error}", file=sys.stderr)
        return 1


def _dispatch(args: argparse.Namespace, further: list[str]) -> int:
    if args.command in ("run", "tune"):
        from cefi.cli.run import run

        return run(args, further)
    if args.command == "network":
        return network(args)
    if args.command == "inspect":
        from cefi.cli.own import own_suite
        from cefi.cli.summary import as_text

        summary = own_suite(args)[1]
        print(json.dumps(summary) if args.json else as_text(summary))
    elif args.command == "plan":
        from cefi.cli.run import planned

        print(planned(args))
    elif args.command == "init":
        from cefi.cli.init import init

        print(init(args.folder))
    elif args.command == "list":
        from cefi.cli.listing import listing
        from cefi.cli.reference import described

        print(described(args.method) if args.method else listing())
    elif args.command == "merge":
        from cefi.bench.results.merge import merge

        merge(args.results, args.out, args.replace)
        print(f"Merged into {args.out}. `cefi report` makes its tables and figures.")
    elif args.command == "site":
        from cefi.bench.report.build import build_site

        build_site(args.results, args.out)
        print(f"Front page: {args.out / 'index.html'}")
    else:
        from cefi.bench.report.build import build_report
        from cefi.bench.report.choices import Choices

        build_report(args.results, args.out, Choices.from_flags(args))
        print(
            f"{(args.out / 'headline.txt').read_text('utf-8')}\nReport: {args.out / 'index.html'}"
        )
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("cefi", description="Benchmark federated inference.")
    parser.add_argument("--version", action="version", version=f"cefi {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser(
        "run",
        help="run a suite, or every method on your own data",
        usage="cefi run [SUITE | --data PATH] [options] [Snakemake's flags]",
        description="Runs the quick suite unless a suite or data are given. Flags that are not "
        "listed here go to Snakemake. The same command again resumes an interrupted run.",
        allow_abbrev=False,
    )
    plan = commands.add_parser(
        "plan", usage="cefi plan [SUITE] [options]", help="say what a run would take, and lacks"
    )
    plan.add_argument("--out", type=Path, metavar="DIR", help="where results/ lies")
    tune = commands.add_parser(
        "tune",
        help="try each method's settings on dev splits, with one budget for all",
        usage="cefi tune [SUITE | --data PATH] [options] [Snakemake's flags]",
        allow_abbrev=False,
    )
    tune.add_argument(
        "--trials", dest="tune", type=int, default=8, metavar="N", help="for each; default: 8"
    )
    for command in (run, plan, tune):
        add = command.add_argument
        add("--configfile", metavar="SUITE", help=f"a suite's file, or one of: {', '.join(SUITES)}")
        add("--only", metavar="NAME", action="append", help="an experiment, table-iii or fig-8")
        add(
            "--add",
            metavar="MODULE:CLASS",
            action=_Once,
            help="run only this method, and set it beside the suite's results",
        )
        add("--rehearse", action="store_true", help="on tiny made-up data, with no download")
    inspect = commands.add_parser("inspect", help="show what a run would learn from your data")
    inspect.add_argument("--json", action="store_true", help="print one JSON object")
    for command in (run, tune, inspect):
        _add_data_flags(command, required=command is inspect)

    init = commands.add_parser("init", help="write a commented suite to edit")
    init.add_argument("folder", type=Path, metavar="DIR")
    names = commands.add_parser(
        "list", help="show all the built-in names, or one method's settings"
    )
    names.add_argument("method", nargs="?", metavar="METHOD")
    add_commands(commands.add_parser("network", help="run a real federation over a network"))
    report = commands.add_parser("report", help="make tables and figures from stored results")
    merge = commands.add_parser("merge", help="join the results of runs made apart")
    site = commands.add_parser("site", help="make a report of each suite, and one front page")
    for command in (report, merge, site):
        command.add_argument("results", type=Path, nargs="+", metavar="RESULTS_DIR")
        command.add_argument("--out", type=Path, required=True, metavar="DIR")
    _add_report_flags(report)
    merge.add_argument(
        "--replace", action="store_true", help="where an experiment clashes, take the last folder's"
    )
    return parser


def _add_report_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    many = partial(add, action="append", default=[])
    many("--method", metavar="NAME[=LABEL]", help="show these, in this order; default: all")
    many("--cell", metavar="WORDS", help='show the cells with these words: "CIFAR-10 disjoint"')
    many("--pair", nargs=2, metavar="METHOD", help="compare these two in the table `differences`")
    add("--metric", default="accuracy", help="or another, such as own, auc or macro_f1")
    many("--name-cell", nargs=2, metavar=("WORDS", "NAME"), help="your own name for one cell")
    add("--percent", action="store_true", help="write scores in per cent")
    add("--digits", type=int, choices=range(7), metavar="N", help="default: 3, or 1 in per cent")
    add("--caption", metavar="TEXT", help="of the tables `headline` and `by-method`")
    add("--latex-caption", metavar="LATEX", help="the same for their .tex files, as raw LaTeX")
    add("--one-note", action="store_true", help="gather a table's marks into one line")
    add("--no-paper", action="store_true", help="leave out the comparison with the CE-FI paper")
    add("--width", help="of every figure, such as 8.5cm, 3.5in or 252pt")


class _Once(argparse.Action):
    """Refuses two values of one flag, since a first label would silently become a feature."""

    def __call__(self, parser: Any, found: Any, value: Any, flag: str | None = None) -> None:
        value = self.const if self.nargs == 0 else value
        if (first := getattr(found, self.dest)) not in (None, value):
            parser.error(f"there is only one {flag}, and both {first!r} and {value!r} are given")
        setattr(found, self.dest, value)


def _add_data_flags(command: argparse.ArgumentParser, required: bool) -> None:
    command.add_argument(
        "--out", "--directory", type=Path, metavar="DIR", help="where results/ and reports/ go"
    )
    add = partial(command.add_argument_group("your own data").add_argument, action=_Once)
    add("--data", metavar="PATH", required=required, help="a table, an .npz, or a folder")
    add("--label", metavar="COLUMN", help="a name, or a position: 0 is the first, -1 the last")
    add("--text", metavar="COLUMN", help="learn from this column's text alone")
    add("--site", metavar="COLUMN", help="give each site that this column names a device")
    add("--group", metavar="COLUMN", help="keep a person's rows together; default: a repeating id")
    add("--no-group", dest="group", nargs=0, const=False, help="let a split part any rows")
    add("--ignore", metavar="COLUMN", action="append", help="leave a column out")
    add("--keep", metavar="COLUMN", action="append", help="keep a column, or labels as written")
    add("--decimal", metavar="MARK", choices=[".", ","], help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="such as cp1250 or gb18030; default: detected")
    add("--delimiter", metavar="SIGN", type=_unescaped, help=r"such as ; or \t; default: detected")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--sheet", metavar="NAME", help="of a workbook; default: the longest that has the label")
    add(
        "--folders", metavar="LEVELS", help="what image folders name: class, site/class, class/site"
    )
    add("--image-size", metavar="PIXELS", type=int, help="default: 64, or a frozen encoder's own")
    add("--partition", metavar="NAME", action="append", help="default: by the number of classes")
    add("--devices", metavar="N", type=int, help="default: 3, or one for each site")
    add("--encoders", metavar="NAME", help="default: scratch; for text, pretrained ones")
    add("--seeds", metavar="N", type=int, help="default: 1, or 3 with sites")


def _unescaped(sign: str) -> str:
    return sign.replace(r"\t", "\t")
