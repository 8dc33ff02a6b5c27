"""From a choice of method to its instances. The benchmark and the library both start here."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from cefi.core.errors import CefiError
from cefi.core.imports import resolve
from cefi.core.recipes import Choice
from cefi.core.settings import Group, Settings
from cefi.core.validation import LocatedError, validate
from cefi.protocol.assembly import Assembly, Wrap
from cefi.protocol.method import Method
from cefi.protocol.node import SERVER
from cefi.protocol.participant import Participant


def class_of(found: Any, name: str) -> type[Method]:
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise CefiError(f"{name} is no subclass of cefi.Method")
    return found


def options_of(kind: type[Method], values: Mapping[str, Any]) -> Group:
    try:
        return validate(kind.Options, values)
    except LocatedError as error:
        raise CefiError(f"{'.'.join(map(str, [kind.__name__, *error.place]))}: {error}") from error


def assemble(
    choice: Choice,
    settings: Settings,
    members: Mapping[int, Participant],
    server: Callable[[], Participant] | None,
    seed: int,
    processor: torch.device,
    wrap: Wrap | None = None,
    kind: type[Method] | None = None,
) -> Assembly[Method]:
    """Args:
    server: makes a participant that holds only the shared set, for a method with a server.
    kind: the class, where it cannot be imported by its path.
    """
    method = kind or class_of(resolve(choice.code), choice.code)
    options = options_of(method, choice.options)
    participants = {**members, **({SERVER: server()} if method.has_server and server else {})}
    return Assembly(
        lambda node: method(node, settings, options), participants, seed, processor, wrap
    )
