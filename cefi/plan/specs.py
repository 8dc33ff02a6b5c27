"""The things that a suite can define and name: data sets and encoders."""

from typing import Literal, Self

from pydantic import model_validator

from cefi.settings import Count, Fraction, Group


class EncoderSpec(Group):
    """A frozen encoder.

    Attributes:
        library: `timm`, `open_clip`, `transformers`, `random`, or the import path of a builder.
        model: its id on the Hugging Face hub.
        path: a local folder, in place of the hub.
        image_size: in place of the size that the model was trained at.
        stand_in: whether it takes the place of one of the paper's encoders.
    """

    library: str
    model: str = ""
    revision: str | None = None
    path: str | None = None
    image_size: Count | None = None
    stand_in: bool = False


class DatasetSpec(Group):
    """A user's data set: files at `path`, or what the function `loader` returns."""

    path: str | None = None
    loader: str | None = None
    label: str | None = None
    text: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    image_size: Count | None = None
    modality: Literal["image", "series", "vector"] | None = None
    test_fraction: Fraction = 0.2

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not self.path and not self.loader:
            raise ValueError("give a `path` or a `loader`")
        return self
