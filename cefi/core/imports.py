"""Objects named as `module:attribute`, ours and users' alike."""

import sys
from importlib import import_module, invalidate_caches
from typing import Any

from cefi.core.errors import CefiError, unknown


def resolve(path: str) -> Any:
    module_name, _, attribute = path.partition(":")
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise CefiError(f"cannot import {path!r}: {error}") from error
    if not hasattr(module, attribute):
        public = (name for name in vars(module) if not name.startswith("_"))
        raise CefiError(f"{path}: {unknown('name', attribute, public)}")
    return getattr(module, attribute)


def loaded(path: str, is_fresh: bool = False) -> Any:
    """What a user names on the command line: an object, or a function that gives it.

    Args:
        is_fresh: runs the module again. What was taken from it before keeps its own globals.
    """
    if ":" not in path:
        raise CefiError(f"{path!r} is no import path, such as my_model:device")
    if is_fresh:
        sys.modules.pop(path.partition(":")[0], None)
        invalidate_caches()
    found = resolve(path)
    return found() if callable(found) else found
