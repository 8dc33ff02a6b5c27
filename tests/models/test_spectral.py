import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d, max_pool2d

from cefi.core.settings import ModelSettings
from cefi.models.heads import cnn
from cefi.models.spectral import LEAST_BATCH, PooledConvolution


@pytest.mark.parametrize("size", [3, 5])
@pytest.mark.parametrize("sides", [(14, 14), (7, 7), (6, 11), (15, 8), (2, 3)])
def test_values_and_gradients_are_those_of_a_convolution_and_pooling(sides, size):
    torch.manual_seed(0)
    layer = PooledConvolution(3, 4, size).double()
    images = torch.randn(5, 3, *sides, dtype=torch.float64, requires_grad=True)
    ours = layer.spectral(images)
    theirs = max_pool2d(conv2d(images, layer.weight, layer.bias, padding=size // 2), 2)
    torch.testing.assert_close(ours, theirs)

    leaves, direction = [images, *layer.parameters()], torch.randn_like(theirs)
    gradients = (torch.autograd.grad(found, leaves, direction) for found in (ours, theirs))
    torch.testing.assert_close(*gradients)


def test_the_cnn_loads_and_equals_one_of_torchs_own_layers(monkeypatch):
    torch.manual_seed(0)
    images = torch.randint(256, (LEAST_BATCH, 1, 28, 28), dtype=torch.uint8)
    head = cnn(images, ModelSettings()).eval()
    layers = []
    for narrow, wide in ((1, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(narrow, wide, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()]
    plain = nn.Sequential(*head[:2], *layers, nn.BatchNorm2d(64), nn.Flatten()).eval()
    head.load_state_dict(plain.state_dict())

    used, spectral = [], PooledConvolution.spectral
    monkeypatch.setattr(PooledConvolution, "spectral", lambda *a: used.append(1) or spectral(*a))
    torch.testing.assert_close(head(images), plain(images))
    assert len(used) == 2
