"""Which code made the numbers behind the verdict, and how many of them today's code made."""

import subprocess
from collections.abc import Iterable, Mapping
from datetime import date

from cefi.bench.report.paper.comparison import Comparison
from cefi.bench.report.render.outline import Paragraph
from cefi.bench.report.table import Text
from cefi.bench.report.wording import counted
from cefi.core.paths import PACKAGE

# The packages whose code can change one of the paper's numbers.
COMPUTING = (
    *("core", "data", "models", "protocol", "methods", "answering", "scoring", "privacy"),
    *("bench/plan", "bench/stages", "bench/analysis"),
)


def code_age(by_suite: Mapping[str, list[Comparison]]) -> Paragraph:
    """Counts apart the tested numbers that today's code made, and dates each suite's others."""
    tests = [one for own in by_suite.values() for one in own]
    todays = {commit for commit in _commits(tests) if _computes_as_today(commit)}

    def is_fresh(one: Comparison) -> bool:
        return bool(one.marks.commits) and _commits([one]) <= todays

    fresh = list(filter(is_fresh, tests))
    if not (PACKAGE.parent / ".git").exists():
        said = "Without a git history, this copy cannot tell which of those today's code made."
    elif fresh:
        said = f"Today's code made {len(fresh)} of those {len(tests)}, with {_close(fresh)}."
    else:
        said = f"Today's code made none of those {len(tests)}."
    clauses = [
        f"{len(rest)} ({_close(rest)}) from the suite {suite}, run on {_code(_commits(rest))}"
        for suite, own in by_suite.items()
        if (rest := [one for one in own if not is_fresh(one)])
    ]
    if clauses:
        said += f" {'Of the others, we' if fresh else 'We'} have {', and '.join(clauses)}."
    more = Text("More on each run.", link="#part-provenance")
    return Paragraph([f"{said} ", more], kind="code-age")


def _close(tests: list[Comparison]) -> str:
    return f"{sum(one.verdict == 'close' for one in tests)} close"


def _commits(tests: Iterable[Comparison]) -> set[str]:
    """Gathers the commits that may have made some numbers. A row of an old release has several."""
    return {commit for one in tests for text in one.marks.commits for commit in text.split(" or ")}


def _code(commits: set[str]) -> str:
    named = sorted(commits - {""})
    if not named:
        return "code of no commit"
    which = f"commit {named[0]}" if len(named) == 1 else counted(len(named), "commit")
    hashes = [commit.partition("+")[0] for commit in named]
    dates = _git("show", "--no-patch", "--format=%cs", "--end-of-options", *hashes, "--") or ""
    days = [f"{d.day} {d:%B %Y}" for d in map(date.fromisoformat, sorted(set(dates.split())))]
    if not days:
        return which
    return f"{which} of {days[0]}" if len(days) == 1 else f"{which} from {days[0]} to {days[-1]}"


def _computes_as_today(commit: str) -> bool:
    """Says whether git knows the commit, and finds its computing code to be the same as ours."""
    folders = [str(PACKAGE / name) for name in COMPUTING]
    return _git("diff", "--quiet", "--end-of-options", commit, "--", *folders) is not None


def _git(*words: str) -> str | None:
    """Runs git in the package's own checkout. None if there is none, or if git fails."""
    if not (PACKAGE.parent / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "-C", str(PACKAGE.parent), *words]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None
