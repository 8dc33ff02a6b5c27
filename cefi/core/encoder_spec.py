"""How a suite describes a frozen encoder."""

from cefi.core.settings import Count, Group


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
