"""Passing samples through a frozen encoder, in half precision where that changes little."""

from typing import Any

import torch
from torch import Tensor

BATCH = {"cpu": 4, "cuda": 256}  # on a CPU, a small batch stays in the cache
# Half precision is used if it keeps each of the first samples this near its float32 features. The
# aim is 0.999 for all samples, and the worst of many is further off than the worst of a few.
LEAST_COSINE = 0.9995

Samples = Tensor | list[str]


def half_type(processor: torch.device) -> torch.dtype:
    """bfloat16, or float16 on an older card that lacks it."""
    is_old = processor.type == "cuda" and not torch.cuda.is_bf16_supported(False)
    return torch.float16 if is_old else torch.bfloat16


def encode(encoder: Any, samples: Samples, processor: torch.device, dtype: torch.dtype) -> Tensor:
    """The samples' features, computed in `dtype`, as float32 on the CPU."""
    size, is_half = BATCH[processor.type], dtype != torch.float32
    # Under inference mode, autocast would convert the weights anew for each batch.
    with torch.no_grad(), torch.autocast(processor.type, dtype, enabled=is_half):
        if isinstance(samples, Tensor):
            return _joined([encoder(batch.to(processor)) for batch in samples.split(size)])
        # A batch is padded to its longest text.
        order = torch.tensor([len(text) for text in samples]).argsort(stable=True)
        batches = [[samples[row] for row in rows.tolist()] for rows in order.split(size)]
        return _joined([encoder(batch) for batch in batches])[order.argsort()]


def least_cosine(features: Tensor, exact: Tensor) -> float:
    """The least cosine similarity of a row with its exact form. An overflow counts as 0."""
    cosines = torch.cosine_similarity(features, exact).nan_to_num(0)
    return cosines.min().item()


def _joined(batches: list[Any]) -> Tensor:
    return torch.cat([torch.as_tensor(batch) for batch in batches]).float().cpu()
