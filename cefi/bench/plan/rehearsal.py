"""What stands in for the data, the encoders and the training when a suite is rehearsed."""

from dataclasses import replace

from cefi.core.encoder_spec import EncoderSpec
from cefi.data.catalogue import Published
from cefi.data.sources import BUNDLED
from cefi.methods.catalogue import Settings

MARK = "a rehearsal on made-up data, with next to no training"
READER = "cefi.data.made_up:read_made_up"
TRAIN, TEST = 1400, 100  # enough for a hundred devices
HEADS = {"resnet18": "resnet8", "vgg19": "vgg_small"}
# The most that a setting of this name may be, in any group.
MOST = {
    **dict.fromkeys(("epochs", "rounds", "head_steps", "client_steps", "server_steps"), 2),
    **dict.fromkeys(("steps", "min_steps", "shadows", "channels"), 4),
    **dict.fromkeys(("passes", "ratio_passes"), 1),
    **dict.fromkeys(
        ("width", "tail_width", "recurrent_width", "components", "lift", "samples"), 32
    ),
}


def data(published: Published) -> Published:
    return replace(published, reader=READER, source=BUNDLED, size=(TRAIN, TEST), stand_in=True)


def encoder(name: str, spec: EncoderSpec) -> EncoderSpec:
    return EncoderSpec(library="random", model=name, stand_in=True, takes_text=spec.takes_text)


def brief(settings: Settings) -> Settings:
    groups = {
        name: {k: min(v, MOST[k]) if k in MOST and name != "defence" else v for k, v in own.items()}
        for name, own in settings.model_dump().items()
    }
    return Settings.model_validate(groups | {"data": {"train_limit": TRAIN, "test_limit": TEST}})
