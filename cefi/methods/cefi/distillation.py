"""The paper's teacher (Sec. III-D): a participant's own local model."""

from torch import Tensor

from cefi.methods.catalogue import Settings
from cefi.methods.cefi.losses import distillation_loss
from cefi.methods.common.local_tensors import LocalTensors, Teacher


def local_logits(local: LocalTensors, settings: Settings, seed: int) -> Tensor:
    return local.logits


def distil(student: Tensor, teacher: Tensor, settings: Settings) -> Tensor:
    """Eq. 3 as the batch's mean. The printed sum would all but switch off Adam's weight decay."""
    if settings.co.direction == "teacher_student":
        student, teacher = teacher, student
    return distillation_loss(student, teacher, settings.co.temperature) / len(student)


LOCAL = Teacher(local_logits, distil, min_steps=0)
LOCAL_THOROUGH = Teacher(local_logits, distil)
