"""An eigenvector's sign depends on the processor's rounding, and a layer's start on that sign."""

import torch
from torch.linalg import eigh


def signed_eigh(matrix):
    values, vectors = eigh(matrix)
    return values, vectors * (torch.arange(1, len(vectors) + 1).to(vectors).sqrt() @ vectors).sign()
