"""A digest of the source that a job runs, so that editing it reruns that job and no other."""

import ast
import hashlib
import re
import site
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from cefi import _HOMES as EXPORTS
from cefi.core.paths import PACKAGE
from cefi.core.registry import IMPORT_PATH

# These word errors, and say where and when jobs run.
UNTRACKED = ("cefi.core.errors", "cefi.bench.workflow")
# These declare settings and methods. All that a job reads of them is in its key.
DECLARATIONS = re.compile(
    r"cefi\.(core\.(settings|method_spec|encoder_spec)|methods(\.(catalogue|[\w.]+\.spec))?)"
)


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == "cefi"


def source_of(module: str, search: Sequence[str]) -> Path | None:
    """The file of our own module, or of a user's. Installed libraries are not tracked."""
    module = _home(module)
    top = module.partition(".")[0]
    for root in [PACKAGE.parent] if is_ours(module) else [*map(Path, search), *_checkouts(top)]:
        stem = root.joinpath(*module.split("."))
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if path.is_file():
                return path
    return None


def _home(module: str) -> str:
    """Where a name that `cefi` exports lies."""
    return EXPORTS.get(module.removeprefix("cefi."), module) if is_ours(module) else module


@cache
def _checkouts(top: str) -> list[Path]:
    """The folders from which PYTHONPATH or an editable install supplies a package."""
    if top == "__main__" or top in sys.stdlib_module_names or not (spec := find_spec(top)):
        return []
    places = spec.submodule_search_locations or filter(None, [spec.origin])
    sites = [*site.getsitepackages(), site.getusersitepackages()]
    folders = [Path(place).parent for place in places]
    elsewhere = [folder for folder in folders if not any(map(folder.is_relative_to, sites))]
    return [folder for folder in elsewhere if top not in _installed_in(folder)]


@cache
def _installed_in(folder: Path) -> set[str]:
    """The libraries in a folder of PYTHONPATH, as from a cluster's modules or `pip --target`."""
    records = (file.read_text("utf-8") for file in folder.glob("*.dist-info/RECORD"))
    return {Path(line.split(",")[0].split("/")[0]).stem for r in records for line in r.splitlines()}


@cache
def _parse(source: bytes, package: str) -> tuple[str, tuple[str, ...]]:
    """The code without comments, docstrings or layout, and the modules that it may import."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # the job that imports it reports the line
        return repr(source), ()
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node) else node.body
    imported = [*_imports(tree, package), *(() if is_ours(package) else _late_imports(tree))]
    return ast.unparse(tree), tuple(filter(None, imported))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, [above, node.module]))
            names = [alias.name for alias in node.names]
            names = list(EXPORTS) if (base, names) == ("cefi", ["*"]) else names
            yield from (base, *(f"{base}.{name}" for name in names))


def _late_imports(tree: ast.AST) -> Iterator[str]:
    """What a plugin reaches as `cefi.name`, `"module:name"` or `import_module("module")`.

    Our own code's choices by name are in `Job.code`, so that a job tracks only the one it makes.
    """
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(), name) if name in EXPORTS:
                yield f"cefi.{name}"
            case ast.Constant(str(text)) if IMPORT_PATH.fullmatch(text):
                yield text.partition(":")[0]
            case ast.Call(
                ast.Name("import_module") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(text)), *_],
            ) if not text.startswith("."):
                yield text


def tracked(modules: Iterable[str], search: Sequence[str] = ()) -> dict[str, str]:
    """The code of the modules and of all that they import, by name."""
    waiting, seen, found = list(modules), {"cefi", ""}, {}
    while waiting:
        module = _home(waiting.pop())
        if module in seen or module.startswith(UNTRACKED) or DECLARATIONS.fullmatch(module):
            continue
        seen.add(module)
        parent = module.rpartition(".")[0]
        if path := source_of(module, search):
            package = module if path.stem == "__init__" else parent
            found[module], imported = _parse(path.read_bytes(), package)
            waiting += imported
        if not is_ours(module):  # importing it runs its package's `__init__`
            waiting.append(parent)
    return dict(sorted(found.items()))


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
