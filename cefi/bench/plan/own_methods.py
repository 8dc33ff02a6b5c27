"""A user's own method, as far as the planner can know it."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cefi.bench.plan.names import Names
from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.method_spec import Spec
from cefi.core.settings import Options
from cefi.core.validation import Place, validate
from cefi.methods.catalogue import MethodRef


def own_method(
    names: Names, path: str, options: Mapping[str, Any], place: Place
) -> tuple[MethodRef, Spec]:
    """The reference and the spec of a method, whose class or spec `path` names.

    A class needs torch, which the planner may lack. So only a spec that is named itself can narrow
    a job's key; and where the class cannot be imported, its job checks the options.
    """
    found = _imported(names, path)
    spec = found if isinstance(found, Spec) else Spec(code=path)
    if kind := _imported(names, spec.code):
        validate(getattr(kind, "Options", Options), options, *place)
    return MethodRef(spec.code, dict(options)), replace(spec, name=spec.code)


def search_of(names: Names, path: str) -> Mapping[str, Sequence[Any]]:
    if (found := _imported(names, path)) is None:
        raise CefiError(f"{path} cannot be imported here, so its search space is not known")
    spec = found if isinstance(found, Spec) else getattr(found, "spec", Spec())
    return spec.search if spec.family == "own" else {}


def options_of(names: Names, path: str) -> dict[str, Any]:
    """The defaults of a method's own options."""
    found = _imported(names, path)
    kind = _imported(names, found.code) if isinstance(found, Spec) else found
    return {
        key: field.default for key, field in getattr(kind, "Options", Options).model_fields.items()
    }


def _imported(names: Names, path: str) -> Any:
    search = [names.path(folder) for folder in names.suite.plugin_path]
    sys.path += search
    try:
        return resolve(path)
    except Exception:
        return None
    finally:
        del sys.path[-len(search) :]
