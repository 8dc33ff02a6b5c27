import pytest
import torch
from torch import nn
from torch.profiler import profile

from cefi.core.settings import ModelSettings
from cefi.models.heads import cnn
from cefi.models.pooling import GridAverage


@pytest.mark.parametrize("sides", [(8, 8), (5, 13), (1, 3), (28, 6)])
def test_values_and_gradients_are_torchs(sides):
    torch.manual_seed(0)
    maps = (100 + torch.randn(2, 3, *sides, dtype=torch.float64)).requires_grad_()
    ours, theirs = GridAverage(4)(maps), nn.AdaptiveAvgPool2d(4)(maps)
    torch.testing.assert_close(ours, theirs)
    direction = torch.randn_like(theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x, maps, direction) for x in (ours, theirs)))


def test_the_cnn_on_large_images_keeps_its_weights_names_and_avoids_torchs_kernel():
    images = torch.randint(256, (2, 3, 50, 44), dtype=torch.uint8)
    head = cnn(images, ModelSettings())
    assert {name.partition(".")[0] for name in head.state_dict()} == {"0", "2", "5", "8", "12"}
    with profile() as calls:
        head(images).sum().backward()
    names = {call.name for call in calls.events()}
    assert "aten::mean" in names and not any("adaptive" in name for name in names)
