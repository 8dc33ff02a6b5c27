"""A digest of the source that a job runs, so that editing it reruns that job and no other."""

import ast
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from cefi.core.moved import MOVED
from cefi.core.paths import PACKAGE

# Their effect on a result reaches a job through its settings, or they have none.
UNTRACKED = (
    "cefi.core.registry",
    "cefi.core.recipes",
    "cefi.data.catalogue",
    "cefi.bench.workflow",
    "cefi.bench.plan",
    "cefi.core.settings",
    "cefi.core.errors",
    "cefi.core.storage",
    "cefi.bench.stages.task",
)


def source_of(module: str, search: Sequence[str]) -> Path | None:
    """Our own module, or a user's on the plug-in path. Installed libraries are not tracked."""
    module = MOVED.get(module, module)
    ours = module.partition(".")[0] == "cefi"
    for root in [PACKAGE.parent] if ours else map(Path, search):
        stem = root.joinpath(*module.split("."))
        for path in (stem.with_suffix(".py"), stem / "__init__.py"):
            if path.is_file():
                return path
    return None


@cache
def _parse(path: Path, module: str) -> tuple[str, tuple[str, ...]]:
    """The code without comments, docstrings or layout, and the modules that it may import."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:  # the job that imports it reports the line
        return path.read_text(errors="replace"), ()
    imported = []
    package = module.split(".") if path.stem == "__init__" else module.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else []
            base = ".".join([*above, *filter(None, [node.module])])
            imported += [base, *(f"{base}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node) else node.body
    return ast.unparse(tree), tuple(filter(None, imported))


def _reach(modules: Iterable[str], search: Sequence[str]) -> Iterator[tuple[str, str]]:
    waiting, seen = list(modules), {"cefi"}
    while waiting:
        module = waiting.pop()
        if module not in seen and not module.startswith(UNTRACKED):
            seen.add(module)
            if path := source_of(module, search):
                code, imported = _parse(path, module)
                waiting += imported
                yield module, code


@cache
def tracked(modules: frozenset[str], search: tuple[str, ...] = ()) -> dict[str, str]:
    """The code of the modules and of all that they import, by name."""
    return dict(sorted(_reach(modules, search)))


@cache
def digest(modules: frozenset[str], search: tuple[str, ...] = ()) -> str:
    return hashlib.sha256(repr(tracked(modules, search)).encode()).hexdigest()[:16]
