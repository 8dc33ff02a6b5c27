"""The paper, plainly written: DataLoaders, per-sample transforms, loops, default Adam."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import transforms

from cefi.methods.cefi.losses import distillation_loss


class Images(Dataset[tuple[Tensor, Tensor]]):
    def __init__(self, images: Tensor, labels: Tensor) -> None:
        self.images, self.labels = images, labels
        self.transform = transforms.Compose(
            [transforms.ToTensor(), transforms.Normalize(0.29, 0.35)]
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, row: int) -> tuple[Tensor, Tensor]:
        return self.transform(Image.fromarray(self.images[row, 0].numpy())), self.labels[row]


def classifier(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(0.3), nn.Linear(width, 10))


class ConsensusLayer(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(inputs, 256), nn.Linear(256, 256)
        self.dropout, self.norm = nn.Dropout(0.3), nn.LayerNorm(256)

    def forward(self, features: Tensor) -> Any:
        projected = self.first(features)
        return self.norm(projected + self.dropout(self.second(projected.relu())))


def train(model: nn.Module, loader: Any, loss: Callable[..., Tensor], epochs: int) -> float:
    """The last epoch's mean loss."""
    optimiser = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs, 1e-5)
    for _ in range(epochs):
        total = 0.0
        for batch in loader:
            optimiser.zero_grad()
            value = loss(*batch)
            value.backward()
            optimiser.step()
            total += value.item()
        schedule.step()
    model.eval()
    return total / len(loader)


def train_cnn(data: Images) -> nn.Module:
    layers: list[nn.Module] = []
    for narrow, wide in ((1, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(narrow, wide, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.BatchNorm2d(64), nn.Flatten(), classifier(576, 1024))
    train(model, DataLoader(data, 128, shuffle=True), lambda x, y: cross_entropy(model(x), y), 1)
    return model


def _contrast(anchors: Tensor, others: Tensor) -> Tensor:
    weights = (normalize(anchors) @ normalize(others).T / 0.2).exp()
    return -(weights.diag() / (weights * (1 - torch.eye(len(weights)))).sum(1)).log().mean()


def train_ce(features: Sequence[Tensor], epochs: int) -> tuple[nn.ModuleList, float]:
    layers = nn.ModuleList(ConsensusLayer(view.shape[1]) for view in features)

    def loss(*batch: Tensor) -> Tensor:
        embeddings = [layer(view) for layer, view in zip(layers, batch, strict=True)]
        centroid = torch.stack(embeddings).mean(0)
        both = [_contrast(z, centroid) + _contrast(centroid, z) for z in embeddings]
        return torch.stack(both).mean() / 2

    loader = DataLoader(TensorDataset(*features), 512, shuffle=True, drop_last=True)
    return layers, train(layers, loader, loss, epochs)


def train_co(embeddings: Tensor, logits: Tensor) -> nn.Module:
    layer = classifier(256, 256)
    loader = DataLoader(TensorDataset(embeddings, logits), 128, shuffle=True)
    train(layer, loader, lambda z, teacher: distillation_loss(layer(z), teacher) / len(z), 20)
    return layer
