"""Objects named as `module:attribute`, ours and users' alike."""

from importlib import import_module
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
