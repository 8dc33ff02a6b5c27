"""Sec. III-F, measured: does the embeddings' disagreement provably leave labels unchanged?"""

from collections.abc import Sequence
from itertools import permutations

import torch
from torch import Tensor, nn

from cefi.models.training import infer

SOFTMAX_LIPSCHITZ = 0.5  # in the Euclidean norm; the paper's lambda


def lipschitz(layer: nn.Module) -> float:
    """Eq. 8's L: the product of the weight matrices' spectral norms."""
    weights = [part.weight for part in layer.modules() if isinstance(part, nn.Linear)]
    return float(torch.stack([torch.linalg.matrix_norm(w.detach(), 2) for w in weights]).prod())


def measure(embeddings: Sequence[Tensor], layers: Sequence[nn.Module]) -> dict[str, float]:
    """Over every ordered pair of devices: i's CO layer on the embedding `[N, D]` that j sends."""
    constants = [lipschitz(layer) for layer in layers]
    own = [infer(layer, view).argmax(1) for layer, view in zip(layers, embeddings, strict=True)]
    distances, room, unchanged = [], [], []
    for i, j in permutations(range(len(layers)), 2):
        top = infer(layers[i], embeddings[j]).softmax(1).topk(2)
        distances.append((embeddings[i] - embeddings[j]).norm(dim=1))
        # Eq. 11, solved for epsilon.
        room.append((top.values[:, 0] - top.values[:, 1]) / (2 * constants[i] * SOFTMAX_LIPSCHITZ))
        unchanged.append(top.indices[:, 0] == own[i])
    distance, allowed = torch.cat(distances), torch.cat(room)
    return {
        "epsilon": distance.max().item(),
        "mean_distance": distance.mean().item(),
        "lipschitz": max(constants),
        "meets_eq11": (allowed > distance.max()).float().mean().item(),
        "meets_eq11_per_sample": (allowed > distance).float().mean().item(),
        "label_unchanged": torch.cat(unchanged).float().mean().item(),
    }
