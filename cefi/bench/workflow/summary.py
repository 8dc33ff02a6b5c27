"""What a run says when it ends: the headline table, and where the report is."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cefi.bench.workflow.commands import Commands
from cefi.bench.workflow.run_lock import NESTED


def announce(commands: Commands) -> None:
    """Prints the headline table and the plan's notes, if the run has made a report."""
    headline, page = Path(commands.reports, "headline.txt"), Path(commands.reports, "index.html")
    if headline.exists():
        print(f"\n{headline.read_text('utf-8')}\nReport: {page.resolve()}", flush=True)
        for note in commands.plan.notes:
            print(note, flush=True)


def report_what_finished(commands: Commands, snakefile: str, flags: Sequence[str]) -> None:
    """Reports after a failure under --keep-going, by a second Snakemake, which honours conda."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as suite:
        json.dump(commands.plan.suite.model_dump(mode="json"), suite)
        suite.flush()
        command = [sys.executable, "-P", "-m", "snakemake", "partial_report", "--quiet", "all"]
        command += ["--snakefile", snakefile, "--configfile", suite.name, "--cores", "1"]
        command += ["--rerun-triggers", "mtime"] if commands.edits_are_harmless else []
        command += ["--nolock", "--ri", "--force", *flags]
        subprocess.run(command, check=False, env={**os.environ, NESTED: "1"})
