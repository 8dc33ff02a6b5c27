"""The server's objective in Fed-ET (Eq. 2-11)."""

import torch
from torch import Tensor
from torch.nn.functional import nll_loss

from cefi.core.errors import CefiError


def consensus_targets(
    client_logits: Tensor, uniform: bool = False, renormalise: bool = False
) -> tuple[Tensor, Tensor]:
    """The consensus `[N, C]` of the clients' logits `[M, N, C]`, and the dissenters' target.

    Dissenters keep their weights from the normalisation over all clients, so their target sums to
    less than one, and to zero where all agree.
    """
    probabilities = client_logits.detach().softmax(2)
    weights = probabilities.var(2, correction=0, keepdim=True)
    weights = torch.where((weights.sum(0) > 0) & (not uniform), weights, 1)
    weighted = weights / weights.sum(0) * probabilities
    consensus = weighted.sum(0)
    dissents = probabilities.argmax(2) != consensus.argmax(1)
    dissent = (weighted * dissents.unsqueeze(2)).sum(0)
    if renormalise:
        mass = dissent.sum(1, keepdim=True)
        dissent = dissent / torch.where(mass > 0, mass, 1)
    return consensus, dissent


def divergence(target: Tensor, log_probabilities: Tensor) -> Tensor:
    """The mean KL(target || model), with 0 log 0 = 0."""
    return (torch.xlogy(target, target) - target * log_probabilities).sum(1).mean()


def server_loss(logits: Tensor, consensus: Tensor, dissent: Tensor, weight: float) -> Tensor:
    log_probabilities = logits.log_softmax(1)
    pseudo_labelled = nll_loss(log_probabilities, consensus.argmax(1))
    return pseudo_labelled + weight * divergence(dissent, log_probabilities)


def fed_et_loss(
    server_logits: Tensor,
    client_logits: Tensor,
    diversity_weight: float = 0.05,
    renormalise: bool = False,
) -> Tensor:
    """CE(pseudo-label) + lambda KL(s_div || server), as the mean over samples.

    `server_logits` are `[N, C]` and `client_logits` `[M, N, C]`. No gradient reaches the clients.
    """
    if client_logits.dim() != 3 or client_logits.shape[1:] != server_logits.shape:
        shapes = f"{list(server_logits.shape)} and {list(client_logits.shape)}"
        raise CefiError(f"the logits must be [N, C] and [M, N, C], not {shapes}")
    targets = consensus_targets(client_logits, renormalise=renormalise)
    return server_loss(server_logits, *targets, diversity_weight)
