import numpy as np
import pytest
import torch
from cca_zoo.linear import GCCA
from scipy.linalg import subspace_angles
from support.aligning import aligned
from support.wires import tap
from torch.overrides import TorchFunctionMode

from cefi.methods.catalogue import Settings
from cefi.methods.common import gcca


def views(samples, widths=(8, 11, 6), noise=0.5):
    torch.manual_seed(0)
    common = torch.randn(samples, 3) * torch.tensor([3, 2, 1])
    return [common @ torch.randn(3, d) + noise * torch.randn(samples, d) + 5 for d in widths]


def embedded(features, wrap=None, **settings):
    found, _ = aligned(gcca.Gcca, features, Settings(gcca=settings), wrap)
    return [layer(view) for layer, view in zip(found.layers, features, strict=True)]


def test_each_devices_subspace_is_cca_zoos():
    features = [view.double() for view in views(300)]
    arrays = [view.numpy() for view in features]
    theirs = GCCA(3).fit(arrays).transform(arrays)
    for a, b in zip(embedded(features, width=3, ridge=1e-9), theirs, strict=True):
        assert subspace_angles(a.numpy(), b).max() < 1e-4


@pytest.mark.parametrize(
    "spoil",
    [
        lambda view: torch.full_like(view, 3.3),
        lambda view: torch.zeros_like(view),
        lambda view: view[:, :1].repeat(1, 30),
        lambda view: torch.randn(len(view), 500),
        lambda view: view * 1e-12,
        lambda view: view * 1e10,
    ],
    ids=["constant", "zero", "rank 1", "wider than long", "tiny", "huge"],
)
@pytest.mark.parametrize("spoilt", [1, 3])
def test_degenerate_features_give_finite_embeddings(spoil, spoilt):
    features = views(40)
    found = embedded([*map(spoil, features[:spoilt]), *features[spoilt:]])
    assert all(view.isfinite().all() and view.shape == found[0].shape for view in found)
    if spoilt == 1:
        assert np.corrcoef(found[1][:, 0], found[2][:, 0])[0, 1] > 0.9


def test_the_randomised_solver_agrees_with_the_exact_one(monkeypatch):
    features = views(300, widths=(30, 40, 50))
    exact = embedded(features, width=3)
    monkeypatch.setattr("cefi.methods.common.whitening.EXACT_UP_TO", 10)
    for a, b in zip(exact, embedded(features, width=3), strict=True):
        assert subspace_angles(a.numpy(), b.numpy()).max() < 0.02


def test_there_is_one_message_each_way():
    seen = []
    embedded(views(50), tap(seen))
    up, down = "whitened_features", "consensus"
    assert [row[:3] for row in seen] == [(1, 0, up), (2, 0, up), (0, 1, down), (0, 2, down)]


def test_no_tensor_grows_faster_than_the_shared_set():
    class Largest(TorchFunctionMode):
        size = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor):
                self.size = max(self.size, result.numel())
            return result

    features = views(2000)
    with Largest() as largest:
        embedded(features)
    assert largest.size == 2000 * (8 + 11 + 6)
