"""The two losses of CE-FI."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cefi.core.errors import CefiError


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
    return (negatives.logsumexp(2).mean() + negatives.logsumexp(1).mean()) / 2 - positive


def consensus_gradient(embeddings: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """`consensus_loss` and its gradient, derived by hand so that one `[K, N, N]` buffer serves."""
    # Cosines are bounded, so above this temperature one exponential serves both directions.
    if temperature < 0.05 or embeddings.element_size() < 4 or embeddings.shape[1] < 2:
        leaf = embeddings.detach().requires_grad_()
        loss = consensus_loss(leaf, temperature)
        return loss.detach(), torch.autograd.grad(loss, leaf)[0]

    devices, samples, _ = embeddings.shape
    units, lengths = _directions(embeddings.detach())
    centroid, centroid_lengths = _directions(embeddings.detach().mean(0))
    weights = units @ (centroid / temperature).T
    own = weights.diagonal(dim1=1, dim2=2)
    positive = own.mean()
    weights.exp_()
    own.zero_()
    rows, columns = weights.sum(2, keepdim=True), weights.sum(1, keepdim=True)
    loss = (rows.log().mean() + columns.log().mean()) / 2 - positive

    # The buffer becomes the gradient with respect to the cosines.
    share = 1 / (devices * samples * temperature)
    weights.mul_(share / 2 / rows + share / 2 / columns)
    own.fill_(-share)
    of_units = _through_directions(weights @ centroid, units, lengths)
    of_centroid = weights.flatten(0, 1).T @ units.flatten(0, 1)
    of_mean = _through_directions(of_centroid, centroid, centroid_lengths)
    return loss, of_units.add_(of_mean, alpha=1 / devices)


def _directions(vectors: Tensor) -> tuple[Tensor, Tensor]:
    lengths = vectors.norm(dim=-1, keepdim=True).clamp(min=1e-12)
    return vectors / lengths, lengths


def _through_directions(gradient: Tensor, units: Tensor, lengths: Tensor) -> Tensor:
    """Takes a gradient back through the scaling to unit length, in place."""
    along = torch.linalg.vecdot(gradient, units).unsqueeze(-1)
    return gradient.addcmul_(units, along, value=-1).div_(lengths)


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
