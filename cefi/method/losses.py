"""The two losses of CE-FI."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cefi.errors import CefiError


def consensus_loss(embeddings: Tensor, temperature: float = 0.2) -> Tensor:
    """Eq. 1-2: contrast each device's embeddings `[K, N, D]` with their centroid.

    Unlike NT-Xent, the positive pair is not in the denominator and negatives come from the other
    view only, so the loss can be negative. Gradients flow through the centroid.
    """
    if embeddings.dim() != 3 or embeddings.shape[1] < 2:
        raise CefiError(f"embeddings must be [K, N, D] with N >= 2, not {list(embeddings.shape)}")
    _check_temperature(temperature)
    centroid = normalize(embeddings.mean(0), dim=-1) / temperature
    # Rows serve l(z, centroid) and columns l(centroid, z).
    similarity = normalize(embeddings, dim=-1) @ centroid.T
    positive = similarity.diagonal(dim1=1, dim2=2).mean()
    own = torch.eye(len(centroid), dtype=torch.bool, device=embeddings.device)
    negatives = similarity.masked_fill(own, -torch.inf)
    if temperature >= 0.05 and embeddings.element_size() >= 4:
        # Cosines are bounded, so one exponential serves both directions without overflow.
        weights = negatives.exp()
        rows, columns = weights.sum(2).log(), weights.sum(1).log()
    else:
        rows, columns = negatives.logsumexp(2), negatives.logsumexp(1)
    return (rows.mean() + columns.mean()) / 2 - positive


def distillation_loss(student: Tensor, teacher: Tensor, temperature: float = 3.0) -> Tensor:
    """Eq. 3 as printed: T^2 KL(student || teacher), summed over the batch. Logits are `[N, C]`."""
    if student.dim() != 2 or student.shape != teacher.shape:
        shapes = f"{list(student.shape)} and {list(teacher.shape)}"
        raise CefiError(f"student and teacher must both be [N, C], not {shapes}")
    _check_temperature(temperature)
    log_student = (student / temperature).log_softmax(1)
    log_teacher = (teacher / temperature).log_softmax(1)
    return temperature**2 * (log_student.exp() * (log_student - log_teacher)).sum()


def _check_temperature(temperature: float) -> None:
    if not temperature > 0:
        raise CefiError(f"the temperature must be positive, not {temperature}")
