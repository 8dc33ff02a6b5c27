"""How a suite describes a frozen encoder."""

from typing import Any, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from cefi.core.settings import Count, Group

USUAL = ("precision", "half")


class EncoderSpec(Group):
    """A frozen encoder.

    Attributes:
        library: `timm`, `open_clip`, `transformers`, `random`, or the import path of a builder.
        model: its id on the Hugging Face hub.
        path: a local folder, in place of the hub.
        image_size: in place of the size that the model was trained at.
        stand_in: whether it takes the place of one of the paper's encoders.
        precision: on a GPU. A CPU always computes in float32.
    """

    library: str
    model: str = ""
    revision: str | None = None
    path: str | None = None
    image_size: Count | None = None
    stand_in: bool = False
    precision: Literal["half", "float32"] = "half"

    @model_serializer(mode="wrap")
    def _without_usual_precision(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that cached encodings keep their folders, and stored results still merge."""
        return {key: value for key, value in dump(self).items() if (key, value) != USUAL}
