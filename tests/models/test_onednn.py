import pytest
import torch
from torch import nn
from torch.profiler import profile

from cefi.models.onednn import OneDnn

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


def model_and_images():
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(4, 6, 3, stride=2, padding=2, dilation=3, groups=2),
        nn.Conv2d(6, 6, 1, bias=False),
        nn.Conv2d(6, 6, 3, padding="same"),
        nn.Linear(5, 7),
        nn.Linear(7, 3, bias=False),
    )
    return model, torch.randn(2, 4, 12, 12)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@torch.inference_mode()
def test_rerouted_layers_give_the_same_answers(layout):
    model, images = model_and_images()
    images = images.contiguous(memory_format=layout)
    with profile() as calls, OneDnn():
        found = model(images)
    assert "mkldnn::_linear_pointwise" in {call.name for call in calls.events()}
    torch.testing.assert_close(found, model(images))


def test_gradients_and_doubles_are_left_to_torch():
    model, images = model_and_images()
    expected = torch.autograd.grad(model(images).sum(), model.parameters())
    with OneDnn():
        found = torch.autograd.grad(model(images).sum(), model.parameters())
    torch.testing.assert_close(found, expected)
    with torch.no_grad(), OneDnn():
        assert model.double()(images.double()).dtype == torch.float64
