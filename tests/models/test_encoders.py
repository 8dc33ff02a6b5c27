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
def assert_matches(build, folder, reference, **keys):
    images = torch.from_numpy(np.stack(pictures())).permute(0, 3, 1, 2)
    ours = build(EncoderSpec(library="any", **keys), folder).eval()(images)
    theirs = reference(pictures())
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
    model, processor = saved(model_class, processor_class, tmp_path, **SMALL_VIT)

    def class_token(images):
        pixels = processor(images, return_tensors="pt")["pixel_values"]
        return getattr(model, "vit", model)(pixels).last_hidden_state[:, 0]

    assert_matches(encoders.from_transformers, tmp_path, class_token)


def saved(model_class, processor_class, folder, **config):
    kind, processor = getattr(transformers, model_class), getattr(transformers, processor_class)()
    model = kind(kind.config_class(**config)).eval()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def image_features(model, **inputs):
    return model.get_image_features(**inputs).pooler_output


def pooled(model, **inputs):
    return model(**inputs).pooler_output


def first_token(model, **inputs):
    if model.config.model_type == "vit_mae":
        model.config.mask_ratio = 0.0
    return model.base_model(**inputs).last_hidden_state[:, 0]


TINY = {**SMALL_VIT, "intermediate_size": 16}
TWO_TOWERS = {"vision_config": TINY, "text_config": TINY}
DECODER = {"decoder_hidden_size": 32, "decoder_num_hidden_layers": 1}


@pytest.mark.parametrize("size", [None, 112])
@pytest.mark.parametrize(
    ("model_class", "family", "config", "reference"),
    [
        ("CLIPModel", "CLIP", {**TWO_TOWERS, "projection_dim": 8}, image_features),
        ("CLIPVisionModel", "CLIP", TINY, pooled),
        ("SiglipModel", "Siglip", TWO_TOWERS, image_features),
        ("SiglipVisionModel", "Siglip", TINY, pooled),
        ("ViTMAEForPreTraining", "ViT", {**TINY, **DECODER}, first_token),
        ("ViTMSNModel", "ViT", TINY, first_token),
        ("DeiTForImageClassificationWithTeacher", "DeiT", TINY, first_token),
        ("DeiTModel", "DeiT", TINY, pooled),
    ],
)
def test_other_families_of_transformers(model_class, family, config, reference, size, tmp_path):
    model, processor = saved(model_class, f"{family}ImageProcessor", tmp_path, **config)
    crop = {"height": 112, "width": 112}
    halved = {
        "CLIP": {"size": {"shortest_edge": 112}, "crop_size": crop},
        "DeiT": {"size": {"height": 128, "width": 128}, "crop_size": crop},
    }.get(family, {"size": crop})

    def theirs(images):
        pixels = processor(images, return_tensors="pt", **(halved if size else {}))["pixel_values"]
        return reference(model, pixel_values=pixels, interpolate_pos_encoding=bool(size))

    assert_matches(encoders.from_transformers, tmp_path, theirs, image_size=size)


@pytest.mark.parametrize(
    ("model_class", "cause"), [("BertModel", "takes no images"), ("IJepaModel", "no pooled output")]
)
def test_a_model_that_gives_no_features_of_an_image_is_refused(model_class, cause, tmp_path):
    saved(model_class, "ViTImageProcessor", tmp_path, **TINY)
    with pytest.raises(CefiError, match=cause):
        assert_matches(encoders.from_transformers, tmp_path, None)


def test_the_first_convolution_stays_in_float32_under_half_precision():
    convolutions = torch.nn.Sequential(torch.nn.Conv2d(3, 3, 1), torch.nn.Conv2d(3, 3, 1))
    encoder, pixels = encoders.Encoder(convolutions, lambda images: images), torch.rand(1, 3, 2, 2)
    exact = convolutions[0](pixels)
    with torch.autocast("cpu", torch.bfloat16):
        assert convolutions[0](pixels).equal(exact) and encoder(pixels).dtype == torch.bfloat16


def test_real_weights_from_the_hub():
    model, revision = "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"
    try:
        folder = weights.locate(EncoderSpec(library="timm", model=model, revision=revision))
    except CefiError as error:
        missing(str(error))
    reference = timm_reference(timm.create_model(f"hf-hub:{model}@{revision}", pretrained=True))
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
