"""How a suite describes a user's own data set."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from cefi.core.encoder_spec import EncoderSpec
from cefi.core.settings import Count, Fraction, Group

Folders = Literal["class", "site/class", "class/site"]
USUAL_SIDE = 64
PRETRAINED_SIDE = 224  # of every built-in pretrained encoder


class DatasetSpec(Group):
    """A user's data set: files at `path`, or what the function `loader` returns."""

    path: str | None = None
    loader: str | None = None
    label: str | None = None
    text: str | None = None
    site: str | None = None
    group: Literal[False] | str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    delimiter: Annotated[str, Field(pattern=r"^[\t -!#-~]$")] | None = None
    header: bool | None = None
    sheet: str | None = None
    folders: Folders | None = None
    image_size: Count | None = None
    max_image_size: Count = USUAL_SIDE
    modality: Literal["image", "series", "vector"] | None = None
    test_fraction: Fraction = 0.2

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not self.path and not self.loader:
            raise ValueError("give a `path` or a `loader`")
        return self

    @field_validator("group", mode="before")
    @classmethod
    def _a_position_is_a_name(cls, group: object) -> object:
        return str(group) if type(group) is int else group  # or 0 would pass for `false`

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError as error:
            raise ValueError(f"{name!r} is no text encoding, as utf-8 and cp1250 are") from error
        return name

    def for_encoders(self, encoders: Iterable[EncoderSpec | None]) -> Self:
        """The spec, with room for the largest images that any of the frozen encoders takes."""
        return self.model_copy(update={"max_image_size": side_for(encoders, self.max_image_size)})


def side_for(encoders: Iterable[EncoderSpec | None], least: int = USUAL_SIDE) -> int:
    """The side of the largest images that any of the pretrained encoders takes, or `least`."""
    pretrained = [spec for spec in encoders if spec and spec.library != "random"]
    return max([least, *(spec.image_size or PRETRAINED_SIDE for spec in pretrained)])
