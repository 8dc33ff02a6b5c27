"""How a suite describes a frozen encoder."""

from typing import Any, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from cefi.core.settings import Count, Group

USUAL = (("precision", "half"), ("takes_text", False), ("prefix", ""))


class EncoderSpec(Group):
    """A frozen encoder.

    Attributes:
        library: `timm`, `open_clip`, `transformers`, `random`, or the import path of a builder.
        model: its id on the Hugging Face hub.
        path: a local folder, in place of the hub.
        image_size: in place of the size that the model was trained at.
        stand_in: whether it takes the place of one of the paper's encoders.
        precision: `half` lets it run in 16 bits, where that is faster and changes little.
        takes_text: whether it is given a list of texts, and not a tensor.
        prefix: what the model expects before each text.
    """

    library: str
    model: str = ""
    revision: str | None = None
    path: str | None = None
    image_size: Count | None = None
    stand_in: bool = False
    precision: Literal["half", "float32"] = "half"
    takes_text: bool = False
    prefix: str = ""

    @model_serializer(mode="wrap")
    def _without_later_defaults(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leaves out later keys that have their defaults, so that stored results still merge."""
        return {key: value for key, value in dump(self).items() if (key, value) not in USUAL}
