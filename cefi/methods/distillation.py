"""The paper's teacher (Sec. III-D): a device's own local model."""

from torch import Tensor

from cefi.core.settings import Settings
from cefi.methods.losses import distillation_loss
from cefi.methods.members import Member, Teacher


def local_logits(member: Member, settings: Settings, seed: int) -> Tensor:
    return member.logits


def distil(student: Tensor, teacher: Tensor, settings: Settings) -> Tensor:
    """Eq. 3 as the batch's mean. The printed sum would all but switch off Adam's weight decay."""
    if settings.co.direction == "teacher_student":
        student, teacher = teacher, student
    return distillation_loss(student, teacher, settings.co.temperature) / len(student)


LOCAL = Teacher(local_logits, distil, min_steps=0)
LOCAL_THOROUGH = Teacher(local_logits, distil)
