"""The settings of a user's own method, which stand in a suite under that method's name."""

import sys
from collections.abc import Mapping
from typing import Any

from cefi.bench.plan.names import Names
from cefi.core.imports import resolve
from cefi.core.validation import Place, validate


def check_options(names: Names, method: str, values: Mapping[str, Any], place: Place) -> None:
    """Where the class cannot be imported, as beside conda with no torch, its job checks them."""
    search = [names.path(path) for path in names.suite.plugin_path]
    sys.path += search
    try:
        model = resolve(str(names.own_class(method))).Options
    except Exception:
        return
    finally:
        del sys.path[-len(search) :]
    validate(model, values, *place)
