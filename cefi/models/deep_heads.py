"""torchvision's ResNet and VGG as heads for small images."""

from torch import Tensor, nn
from torchvision.models import resnet, vgg

from cefi.core.settings import ModelSettings
from cefi.models.heads import image_head


def resnet8(own: Tensor, settings: ModelSettings) -> nn.Module:
    return _resnet(own, widths=(16, 32, 64), depth=1)


def resnet18(own: Tensor, settings: ModelSettings) -> nn.Module:
    return _resnet(own, widths=(64, 128, 256, 512), depth=2)


def vgg19(own: Tensor, settings: ModelSettings) -> nn.Module:
    return _vgg(own, vgg.cfgs["E"])


def vgg_small(own: Tensor, settings: ModelSettings) -> nn.Module:
    """Five convolutions in VGG's style: a server model that a CPU can train."""
    return _vgg(own, [32, "M", 64, "M", 128, "M", 256, 256, "M"])


def _resnet(own: Tensor, widths: tuple[int, ...], depth: int) -> nn.Module:
    """With the usual stem for 32x32 images: one 3x3 convolution and no pooling."""
    channels = widths[0]
    stem = nn.Conv2d(own.shape[1], channels, 3, padding=1, bias=False)
    layers: list[nn.Module] = [stem, nn.BatchNorm2d(channels), nn.ReLU()]
    for width in widths:
        for _ in range(depth):
            stride, shortcut = 1, None
            if width != channels:
                stride = 2
                shortcut = nn.Sequential(resnet.conv1x1(channels, width, 2), nn.BatchNorm2d(width))
            layers.append(resnet.BasicBlock(channels, width, stride, shortcut))
            channels = width
    return image_head(own, *layers, nn.AdaptiveAvgPool2d(1))


def _vgg(own: Tensor, plan: list[str | int]) -> nn.Module:
    layers = vgg.make_layers(plan, batch_norm=True)
    layers[0] = nn.Conv2d(own.shape[1], layers[0].out_channels, 3, padding=1)
    for layer in layers:
        if isinstance(layer, nn.MaxPool2d):
            layer.ceil_mode = True  # so that images under 32 pixels survive five poolings
    return image_head(own, *layers, nn.AdaptiveAvgPool2d(1))
