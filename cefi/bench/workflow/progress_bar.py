"""Turns Snakemake's output into one progress bar and a log: `snakemake 2>&1 | ... LOG`."""

import re
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

STEPS = re.compile(r"(?:(\d+) of (\d+) steps \(|total +(\d+)$)")
FAILURE = re.compile(r"\w*(Error|Exception)\b|Traceback ")


def follow(lines: Iterable[str], log: Path) -> None:
    """From the first failure on, every line is shown too."""
    log.parent.mkdir(parents=True, exist_ok=True)
    print(f"Snakemake's log: {log}", file=sys.stderr)
    has_failed = False
    with log.open("w", 1, "utf-8") as file, tqdm(desc="jobs", unit="job", delay=1) as bar:
        for line in lines:
            file.write(line)
            if has_failed := has_failed or bool(FAILURE.match(line)):
                bar.close()
                print(line, end="", file=sys.stderr)
            elif steps := STEPS.match(line):
                bar.total = int(steps[2] or steps[3])
                bar.update(int(steps[1] or 0) - bar.n)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Snakemake goes on writing as it stops its jobs
    follow((line.decode(errors="replace") for line in sys.stdin.buffer), Path(sys.argv[1]))
