"""Heads trained from scratch. Each is built from one device's own inputs and gives `[N, D]`."""

import torch
from torch import Tensor, nn

from cefi.core.settings import ModelSettings
from cefi.models.layers import Standardise
from cefi.models.pooling import GridAverage


def identity(own: Tensor, settings: ModelSettings) -> nn.Module:
    """For inputs that a frozen encoder has already turned into features."""
    return nn.Identity()


class ChannelsLast(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.contiguous(memory_format=torch.channels_last)


def image_head(own: Tensor, *layers: nn.Module) -> nn.Module:
    head = nn.Sequential(Standardise(own), ChannelsLast(), *layers, nn.Flatten())
    return head.to(memory_format=torch.channels_last)


def cnn(own: Tensor, settings: ModelSettings) -> nn.Module:
    """Three 5x5 convolutions with ReLU and max pooling, then batch normalisation."""
    layers: list[nn.Module] = []
    channels, side = own.shape[1], min(own.shape[2:])
    for width in settings.cnn_channels:
        pooling = nn.MaxPool2d(2) if side >= 2 else nn.Identity()
        # Pooling before ReLU gives the same values for a quarter of the work.
        layers += [nn.Conv2d(channels, width, 5, padding=2), pooling, nn.ReLU()]
        channels, side = width, side // 2
    if max(own.shape[2:]) >= 40:
        layers.append(GridAverage(4))
    return image_head(own, *layers, nn.BatchNorm2d(channels))


def mlp(own: Tensor, settings: ModelSettings) -> nn.Module:
    layer = nn.Linear(own[0].numel(), settings.mlp_width)
    return nn.Sequential(Standardise(own), nn.Flatten(), layer, nn.ReLU())


class ConvGru(nn.Module):
    """Two 1D convolutions, then a GRU whose last state is the feature."""

    def __init__(self, own: Tensor, settings: ModelSettings) -> None:
        super().__init__()
        layers: list[nn.Module] = [Standardise(own)]
        channels = own.shape[1]
        for width in settings.series_channels:
            pool = nn.MaxPool1d(2, ceil_mode=True)
            layers += [nn.Conv1d(channels, width, 5, padding=2), pool, nn.ReLU()]
            channels = width
        self.convolutions = nn.Sequential(*layers)
        self.gru = nn.GRU(channels, settings.recurrent_width)

    def forward(self, series: Tensor) -> Tensor:
        last: Tensor = self.gru(self.convolutions(series).permute(2, 0, 1))[1][0]
        return last


class Lstm(nn.Module):
    """An LSTM, averaged over the words. Its vocabulary is the device's own commonest words."""

    vocabulary: Tensor

    def __init__(self, own: Tensor, settings: ModelSettings) -> None:
        super().__init__()
        self.max_words = settings.max_words
        words, counts = own[:, : self.max_words].unique(return_counts=True)
        # Words seen once stay unknown, so that the unknown word is trained too.
        common = counts.argsort(descending=True, stable=True)[: settings.vocabulary]
        known = words[common[counts[common] > 1]]
        self.register_buffer("vocabulary", torch.cat([known, words.new_zeros(1)]).unique())
        self.words = nn.Embedding(len(self.vocabulary), settings.word_width)
        nn.init.normal_(self.words.weight, std=0.1)
        self.lstm = nn.LSTM(settings.word_width, settings.recurrent_width, batch_first=True)

    def forward(self, ids: Tensor) -> Tensor:
        ids = ids[:, : self.max_words].contiguous()
        place = torch.searchsorted(self.vocabulary, ids).clamp(max=len(self.vocabulary) - 1)
        states: Tensor = self.lstm(self.words(place * (self.vocabulary[place] == ids)))[0]
        is_word = (ids > 0).unsqueeze(2)
        return (states * is_word).sum(1) / is_word.sum(1).clamp(min=1)
