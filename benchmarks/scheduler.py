"""python -m benchmarks.scheduler: what lifting Snakemake's rate limit saves the cpu suite.

Snakemake schedules the suite's real graph, with jobs that only make their output. At a few points
the jobs hang, as real ones do for most of a run, and Snakemake's own processor time is read.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
SNAKEFILE = f"""
include: {str(ROOT / "Snakefile")!r}
shell.prefix("source launch.sh; ")
"""
LAUNCH = r"""launch() {
    while [ -e hang ]; do sleep 0.5; done
    [[ $2 =~ \"folder\":\"([^\"]+) ]] && touch "${BASH_REMATCH[1]}/record.json"
    printf . >>ended
}
"""
POINTS, SECONDS = (100, 200, 400), 15
LIMITS = {"lifted": "100/1s", "left on": "101/1s"}  # the workflow lifts only the default


def loads(limit: str, folder: Path) -> Iterator[float]:
    """The share of a core that Snakemake takes, after each of `POINTS` jobs have ended."""
    (folder / "Snakefile").write_text(SNAKEFILE)
    (folder / "launch.sh").write_text(LAUNCH)
    (ended := folder / "ended").touch()
    command = [sys.executable, "-m", "snakemake", "all", "--cores", "2", "--scheduler", "greedy"]
    command += ["--configfile", str(ROOT / "config/cpu.yaml"), "--max-jobs-per-timespan", limit]
    process = psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    try:
        for point in POINTS:
            while ended.stat().st_size < point:
                assert process.poll() is None
                time.sleep(0.05)
            (folder / "hang").touch()
            time.sleep(2)
            before = sum(process.cpu_times()[:2])
            time.sleep(SECONDS)
            yield (sum(process.cpu_times()[:2]) - before) / SECONDS
            (folder / "hang").unlink()
    finally:
        (folder / "hang").unlink(missing_ok=True)
        if process.poll() is None:
            process.terminate()
        process.wait()


if __name__ == "__main__":
    for name, limit in LIMITS.items():
        with tempfile.TemporaryDirectory() as folder:
            for point, load in zip(POINTS, loads(limit, Path(folder)), strict=True):
                print(f"limit {name}, after {point} jobs: {load:.0%} of a core", flush=True)
