from typing import Literal

from cefi.core.settings import BatchSize, Count, Positive, Rate, Training
from cefi.methods.recipe import Recipe


class ContrastiveSettings(Training):
    """The CE layers, which map each member's features into the consensus space."""

    is_embedding = True

    epochs: Count = 100
    batch_size: BatchSize = 512
    width: Count = 256
    """The width of the consensus space."""
    dropout: Rate = 0.3
    """The dropout rate."""
    temperature: Positive = 0.2
    """The temperature of the contrastive loss (Eq. 2)."""


class OutputSettings(Training):
    """The CO layers, which classify embeddings. Frozen encoders have batches of 64."""

    width: Count = 256
    """The width of the hidden layer."""
    dropout: Rate = 0.3
    """The dropout rate."""
    temperature: Positive = 3.0
    """The temperature of distillation (Eq. 3)."""
    direction: Literal["student_teacher", "teacher_student"] = "student_teacher"
    """The direction of that divergence: `student_teacher` or `teacher_student`."""


SPEC = Recipe().spec(
    label="CE-FI",
    summary="The paper's method: contrastive alignment, distilled CO layers, and any rule.",
    colour="#0072b2",
    family="paper",
    options={"ce": ContrastiveSettings, "co": OutputSettings},
    sends="embeddings and their gradients; logits",
    reveals="The leader sees embeddings beside the inputs that gave them, so it can learn to "
    "invert later queries. Logits show what a member knows.",
)
