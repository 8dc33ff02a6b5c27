"""Features that no network has scaled, such as a table's columns, brought to one scale.

Whitening keeps the directions of most variance. One column in thousands, or one cell of 9999, would
otherwise be all that is left of a device's view.
"""

import torch
from torch import Tensor, nn

from cefi.core.thinning import thinned

FAR = 8  # times a modest column's size, which the mean column's deviation may reach
OFFSET = 1000  # such sizes from zero, beyond which float32 sums lose the features
REACH = 10  # typical distances from a column's median, beyond which a value is clamped


class RobustScaled(nn.Module):
    """Clamps and scales each column, before `inner`."""

    centre: Tensor
    reach: Tensor
    scale: Tensor

    def __init__(self, centre: Tensor, reach: Tensor, scale: Tensor, inner: nn.Module) -> None:
        super().__init__()
        for name, values in (("centre", centre), ("reach", reach), ("scale", scale)):
            self.register_buffer(name, values.clone())
        self.inner = inner

    def forward(self, features: Tensor) -> Tensor:
        scaled = (features - self.centre).clamp(-self.reach, self.reach) * self.scale
        found: Tensor = self.inner(scaled)
        return found

    def around(self, inner: nn.Module) -> "RobustScaled":
        return RobustScaled(self.centre, self.reach, self.scale, inner)


def robust_scaler(features: Tensor, are_learnt: bool) -> RobustScaled | None:
    """None where nothing drowns the rest. A network has chosen its features' scales, so among
    those only wild values count."""
    sample = thinned(features)
    centre, typical = typical_distances(sample)
    if not (differs := sample != centre).any():
        return None
    reach = REACH * typical
    deviation = (sample - centre).clamp(-reach, reach).std(0, correction=0)
    spread = features.var(0, correction=0).mean().sqrt()
    if are_learnt:
        is_wild = spread > FAR * deviation.square().mean().sqrt()
        return (
            RobustScaled(centre, reach, torch.ones_like(reach), nn.Identity()) if is_wild else None
        )

    sizes, order = typical.sort()
    weights = differs.sum(0)[order].cumsum(0)
    modest = sizes[weights >= weights[-1] / 4][0]
    if spread <= FAR * modest and centre.abs().max() <= OFFSET * modest:
        return None
    scale = torch.where(typical > 0, 1 / deviation.maximum(typical), 0)
    return RobustScaled(centre, reach, scale, nn.Identity())


def typical_distances(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's median, and the median distance from it.

    That is among the values that differ, so that a rare pixel or a one-hot column keeps its size.
    """
    on_cpu = rows.cpu()  # a median by column has no deterministic form on a GPU
    centre = on_cpu.median(0).values
    distances = (on_cpu - centre).abs()
    typical = distances.where(distances > 0, torch.nan).nanmedian(0).values.nan_to_num()
    return centre.to(rows.device), typical.to(rows.device)
