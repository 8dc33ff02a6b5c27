"""Each adapter against its library's own preprocessing and forward pass."""

import json

import numpy as np
import open_clip
import pytest
import timm
import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from PIL import Image
from safetensors.torch import save_model
from support.needs import missing

from cefi import CefiError
from cefi.core.encoder_spec import EncoderSpec
from cefi.models import encoders, weights

pytestmark = pytest.mark.xdist_group("encoders")
SMALL_VIT = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


def pictures():
    coarse = np.random.default_rng(0).integers(256, size=(2, 4, 4, 3), dtype=np.uint8)
    return [Image.fromarray(image).resize((32, 32), Image.BICUBIC) for image in coarse]


@torch.no_grad()
def assert_matches(build, folder, reference):
    images = torch.from_numpy(np.stack(pictures())).permute(0, 3, 1, 2)
    ours, theirs = build(EncoderSpec(library="any"), folder).eval()(images), reference(pictures())
    assert ours.shape == theirs.shape
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def timm_reference(model):
    model.eval().reset_classifier(0)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return lambda images: model(torch.stack([transform(image) for image in images]))


@pytest.mark.parametrize("name", ["resnet50.a1_in1k", "convnextv2_atto.fcmae_ft_in1k"])
def test_timm(name, tmp_path):
    model = timm.create_model(name)
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    assert_matches(encoders.from_timm, tmp_path, timm_reference(model))


def test_open_clip(tmp_path):
    config = open_clip.get_model_config("ViT-B-16")
    config["vision_cfg"] |= {"layers": 2, "width": 64}
    config["text_cfg"] |= {"layers": 1, "width": 16, "heads": 2}
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    model = open_clip.CLIP(**config).eval()
    save_model(model, tmp_path / "open_clip_model.safetensors")
    transform = open_clip.image_transform(224, is_train=False)

    def reference(images):
        return model.encode_image(torch.stack([transform(image) for image in images]))

    assert_matches(encoders.from_open_clip, tmp_path, reference)


@pytest.mark.parametrize(
    ("model_class", "processor_class"),
    [
        ("ViTForImageClassification", "ViTImageProcessor"),
        ("DINOv3ViTModel", "DINOv3ViTImageProcessor"),
        ("Dinov2Model", "BitImageProcessor"),
    ],
)
def test_transformers(model_class, processor_class, tmp_path):
    kind, processor = getattr(transformers, model_class), getattr(transformers, processor_class)()
    model = kind(kind.config_class(**SMALL_VIT)).eval()
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)

    def class_token(images):
        pixels = processor(images, return_tensors="pt")["pixel_values"]
        return getattr(model, "vit", model)(pixels).last_hidden_state[:, 0]

    assert_matches(encoders.from_transformers, tmp_path, class_token)


def test_real_weights_from_the_hub():
    try:
        folder = weights.locate(EncoderSpec(library="timm", model="timm/resnet18.a1_in1k"))
    except CefiError as error:
        missing(str(error))
    reference = timm_reference(timm.create_model("resnet18.a1_in1k", pretrained=True))
    assert_matches(encoders.from_timm, folder, reference)


@pytest.mark.parametrize(
    ("error", "remedy"),
    [(GatedRepoError.__new__(GatedRepoError), "is gated.*hf auth login"), (OSError(), "`path`")],
)
def test_a_model_that_cannot_be_had_names_the_remedy(error, remedy, monkeypatch):
    def refuse(*args, **options):
        raise error

    monkeypatch.setattr(weights, "snapshot_download", refuse)
    with pytest.raises(CefiError, match=f"(?s)some/model.*{remedy}"):
        weights.locate(EncoderSpec(library="timm", model="some/model"))


@pytest.mark.parametrize("interpolation", ["bicubic", "bilinear"])
@pytest.mark.parametrize(("shape", "size"), [((32, 32), (224, 224)), ((300, 400), (117, 156))])
def test_resizing_gives_pils_own_pixels(interpolation, shape, size):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    theirs = Image.fromarray(pixels).resize(size[::-1], Image.Resampling[interpolation.upper()])
    ours = encoders._resized_as_by_pil(torch.from_numpy(pixels)[None, None], size[0], interpolation)
    assert np.array_equal(ours[0, 0], theirs)
