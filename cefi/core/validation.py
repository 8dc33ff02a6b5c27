"""Errors that know their place in a suite, and the schema's errors put that way."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import UnionType
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from cefi.core.errors import CefiError, unknown

Place = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


class LocatedError(CefiError):
    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


@contextmanager
def at(*place: str | int) -> Iterator[None]:
    """Give errors raised inside a place, unless they have one."""
    try:
        yield
    except LocatedError:
        raise
    except CefiError as error:
        raise LocatedError(place, str(error)) from error


def validate(model: type[Model], value: Any, *place: str | int) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        # A misspelt key also makes a required one missing. The misspelling is the cause.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        inner = first["loc"]
        if first["type"] == "extra_forbidden":
            message = unknown("key", inner[-1], _keys(model, inner[:-1]))
        elif first["type"] == "missing":
            message = "this key is required"
        elif first["type"] == "value_error":
            message = first["msg"].removeprefix("Value error, ")
        else:
            message = f"{first['msg']}, not {first['input']!r}"
        raise LocatedError((*place, *inner), message) from error


def checked(model: type[Model], value: Any, *place: str | int) -> Model:
    """Validates an argument. The error names the key, since there is no file or line."""
    try:
        return validate(model, value, *place)
    except LocatedError as error:
        key = ".".join(map(str, error.place))
        raise CefiError(f"{key}: {error}" if key else str(error)) from error


def _keys(model: Any, place: Place) -> list[str]:
    for step in place:
        is_model = hasattr(model, "model_fields")
        model = model.model_fields[step].annotation if is_model else get_args(model)[-1]
        while get_origin(model) in (Annotated, UnionType):
            model = get_args(model)[0]
    return list(model.model_fields)
