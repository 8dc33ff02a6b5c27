"""Frozen image encoders, each with its own library's preprocessing and pooling.

A builder takes an `EncoderSpec` and the folder of its weights, and gives a module that maps
`uint8` images `[N, C, H, W]` to features `[N, D]`. Libraries are imported by their builder alone,
since they take seconds to load.
"""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from cefi.core.encoder_spec import EncoderSpec
from cefi.core.errors import CefiError
from cefi.models.pooling import GridAverage
from cefi.models.text_encoders import TextEncoder

POOLED_BY_CLASS_TOKEN = ("vit", "dinov2", "dinov3_vit")
PIL_FIXED_POINT = 2**22  # its resampling weights are multiples of one over this


class Encoder(nn.Module):
    """A pretrained model between its preprocessing and its pooling."""

    def __init__(
        self,
        model: nn.Module,
        prepare: Callable[[Tensor], Tensor],
        pool: Callable[[Any, Tensor], Tensor] = lambda model, pixels: model(pixels),
    ) -> None:
        super().__init__()
        self.model, self.prepare, self.pool = model, prepare, pool
        _keep_stem_in_float32(model)

    def forward(self, images: Tensor) -> Tensor:
        pixels = self.prepare(images.expand(-1, 3, -1, -1))
        return self.pool(self.model, pixels).flatten(1)


def _keep_stem_in_float32(model: nn.Module) -> None:
    """Exempts the first convolution from half precision, at next to no cost.

    It takes small differences of pixels, and gives some models their type for all later sums.
    This brings CLIP's features from a cosine of 0.999 with float32 to one of 0.9999.
    """
    stem = next((module for module in model.modules() if isinstance(module, nn.Conv2d)), None)
    if stem is None:
        return
    forward = stem.forward

    def in_float32(pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, enabled=False):
            return forward(pixels.float())

    stem.forward = in_float32  # type: ignore[method-assign, assignment]


def _batched(
    resize: int, crop: int, interpolation: str, mean: Sequence[float], std: Sequence[float]
) -> Callable[[Tensor], Tensor]:
    """The usual evaluation transform, on a whole batch in place of one PIL image at a time."""
    from torchvision.transforms.v2.functional import center_crop, normalize

    def transform(images: Tensor) -> Tensor:
        pixels = center_crop(_resized_as_by_pil(images, resize, interpolation), [crop, crop])
        normalised: Tensor = normalize(pixels / 255, mean, std)
        return normalised.contiguous(memory_format=torch.channels_last)

    return transform


def _resized_as_by_pil(images: Tensor, shorter: int, interpolation: str) -> Tensor:
    """Resizes as PIL does, which rounds after each axis.

    torchvision's rounding moves ResNet-50's features by 0.02.
    """
    height, width = (shorter * side // min(images.shape[2:]) for side in images.shape[2:])
    smooth = interpolation != "nearest"
    mode = interpolation if smooth else "nearest-exact"
    pixels = images.double()
    for size in (width, height):
        unit = torch.eye(pixels.shape[3], dtype=pixels.dtype, device=pixels.device)
        weights = interpolate(unit[None, None], (len(unit), size), mode=mode, antialias=smooth)
        weights = (weights[0, 0] * PIL_FIXED_POINT).round() / PIL_FIXED_POINT
        pixels = (pixels @ weights).add_(0.5).floor_().clamp_(0, 255).mT
    return pixels.float()


def from_timm(spec: EncoderSpec, folder: Path) -> nn.Module:
    import timm

    model: Any = timm.create_model(f"local-dir:{folder}", pretrained=True)
    model.reset_classifier(0)
    config = model.pretrained_cfg
    size = spec.image_size or config["input_size"][-1]
    if spec.image_size and hasattr(model, "set_input_size"):
        model.set_input_size(img_size=(size, size))
    resize = int(size / config["crop_pct"])
    prepare = _batched(resize, size, config["interpolation"], config["mean"], config["std"])
    return Encoder(model.to(memory_format=torch.channels_last), prepare)


def from_open_clip(spec: EncoderSpec, folder: Path) -> nn.Module:
    import open_clip

    model = open_clip.create_model(
        f"local-dir:{folder}", force_image_size=spec.image_size, require_pretrained=True
    )
    config = open_clip.get_model_preprocess_cfg(model)
    size = config["size"] if isinstance(config["size"], int) else config["size"][0]
    prepare = _batched(size, size, config["interpolation"], config["mean"], config["std"])
    return Encoder(model.visual, prepare)


def from_transformers(spec: EncoderSpec, folder: Path) -> nn.Module:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    name = spec.model or folder
    model, loading = transformers.AutoModel.from_pretrained(
        folder, output_loading_info=True, dtype=torch.float32
    )
    kind, missing = model.config.model_type, set(loading["missing_keys"])
    # A classifier's checkpoint has no pooler, and a random one would scramble the features.
    no_pooler = {key for key in missing if key.startswith("pooler.")}
    by_class_token = kind in ("vit", "vit_mae", "vit_msn") or (kind == "deit" and bool(no_pooler))
    if by_class_token or spec.takes_text:
        model.pooler, missing = None, missing - no_pooler
    if missing:
        raise CefiError(f"{name} has no weights for {sorted(missing)[:3]}")
    # CLIP and its like also hold a text model.
    entry = "get_image_features" if hasattr(model, "get_image_features") else "forward"
    takes = inspect.signature(getattr(model, entry)).parameters
    if spec.takes_text:
        if "input_ids" not in takes or model.config.is_encoder_decoder:
            raise CefiError(f"{name} is a {kind} model, which is no encoder of text alone")
        return TextEncoder(spec, folder, model)
    if "pixel_values" not in takes:
        raise CefiError(f"{name} is a {kind} model, which takes no images")
    if kind in POOLED_BY_CLASS_TOKEN:
        _skip_last_patches(model)
    if kind == "vit_mae":  # it hides a random three quarters of the image, even in evaluation
        model.embeddings.random_masking = lambda patches, noise: (patches, None, None)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    sizes = _rescaled(processor, spec.image_size) if spec.image_size else {}
    options = {key: True for key in ["interpolate_pos_encoding"] if sizes and key in takes}

    def prepare(images: Tensor) -> Tensor:
        batch = processor(images, return_tensors="pt", input_data_format="channels_first", **sizes)
        pixels: Tensor = batch["pixel_values"]
        return pixels

    def pool(model: Any, pixels: Tensor) -> Tensor:
        output = getattr(model, entry)(pixel_values=pixels, **options)
        pooled = output.last_hidden_state[:, 0] if by_class_token else output.get("pooler_output")
        if pooled is None:
            raise CefiError(
                f"{name} is a {kind} model, which has no pooled output. Give the import path of "
                "your own builder as the encoder's `library`."
            )
        return torch.as_tensor(pooled)

    return Encoder(model, prepare, pool)


def _skip_last_patches(model: nn.Module) -> None:
    """Gives the last MLP the class token alone, since no attention follows it. That saves 5%."""
    mlps = [module for name, module in model.named_modules() if name.endswith(".mlp")]
    for last in mlps[-1:]:
        last.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])


def _rescaled(processor: Any, size: int) -> dict[str, dict[str, int]]:
    """The processor's resize and crop, scaled so that its output is `size` pixels wide."""
    names = ["size", "crop_size"] if getattr(processor, "do_center_crop", False) else ["size"]
    sizes = {name: dict(getattr(processor, name)) for name in names}
    factor = size / max(side for side in sizes[names[-1]].values() if side)
    return {
        name: {key: round(side * factor) for key, side in sides.items() if side}
        for name, sides in sizes.items()
    }


def random_features(spec: EncoderSpec, folder: Path | None) -> Callable[[Any], Tensor]:
    """A stand-in that needs no download: one random layer, seeded by the model's name."""
    if spec.takes_text:
        letters = torch.randn(256, 32)
        return lambda texts: torch.stack([letters[[0, *text.encode()]].mean(0) for text in texts])
    size = spec.image_size or 8
    convolution = nn.Conv2d(3, 24, 3, padding=1)
    model = nn.Sequential(convolution, nn.ReLU(), GridAverage(4))
    return Encoder(model, lambda images: interpolate(images / 32 - 2, (size, size), mode="area"))
