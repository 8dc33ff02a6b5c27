"""How a suite describes a user's own data set."""

from typing import Literal, Self

from pydantic import model_validator

from cefi.core.settings import Count, Fraction, Group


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
