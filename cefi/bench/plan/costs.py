"""What a job is expected to take. The constants are fitted to the published timings.csv files."""

from math import sqrt
from statistics import fmean

from cefi.bench.plan.job import Job
from cefi.core import registry

# Seconds on one core of the reference machine, for a sample: in a training step of `cnn`, of a tail
# on frozen features, of the contrastive loss, and of a small layer.
CNN, TAIL, CONTRAST, LAYER = 350e-6, 100e-6, 27e-6, 8e-6
START = 0.4  # seconds, for any job
SHARED = 0.2  # of the training samples, as in the paper
# By a model's id: its seconds for a sample at its own size, and the MB of its weights.
ENCODERS = {
    "google/vit-base-patch16-224": (0.4, 346),
    "timm/vit_base_patch16_clip_224.openai": (0.4, 599),
    "google/vit-base-patch32-224-in21k": (0.1, 352),
    "timm/vit_base_patch32_clip_224.openai": (0.1, 605),
    "facebook/dinov3-vitb16-pretrain-lvd1689m": (0.4, 343),
    "facebook/dinov2-base": (0.5, 346),
    "facebook/dinov2-small": (0.17, 88),
    "timm/resnet50.a1_in1k": (0.15, 102),
    "timm/resnet18.a1_in1k": (0.06, 47),
    "timm/convnextv2_base.fcmae_ft_in22k_in1k": (0.5, 355),
    "sentence-transformers/all-MiniLM-L6-v2": (0.1, 91),
    "distilbert/distilbert-base-uncased": (0.3, 268),
    "intfloat/e5-small-v2": (0.16, 133),
}
OTHER_ENCODER = 0.3, 300
# The parts that train a small classifier on the shared set, each with its group of settings.
SMALL_CLASSIFIERS = {
    "ratio": "ratio",
    **dict.fromkeys(("pooled", "deep", "own_tail", "fed_aux", "selective_fd"), "pooled"),
}
# How many such cores one H200 stands for, on large networks and on all else; and its least a job.
LARGE_GAIN, SMALL_GAIN, CARD_START = 1200, 50, 0.7
# Host memory: a base in MB, and KB for each sample of the data set.
MEMORY = {"dataset": (1500, 20), "encode": (5000, 10), "score": (1500, 10)}
TORCH_MEMORY = (3000, 40)
# MB for each device, in the stages that hold all the devices' features and models at once.
DEVICE_MEMORY = {"align": 25, "cooperate": 25}


def cpu_seconds(job: Job) -> float:
    return START + sum(_work(job))


def gpu_seconds(job: Job) -> float:
    """Its seconds on a card that as many jobs share as it has room for."""
    on_heads, other = _work(job)
    is_large = job.stage == "encode" or any(map(registry.takes_half, job.code))
    return CARD_START + on_heads / (LARGE_GAIN if is_large else SMALL_GAIN) + other / SMALL_GAIN


def memory_mb(job: Job) -> int:
    """Its memory, with a margin, since a cluster kills a job that takes more."""
    base, per_sample = MEMORY.get(job.stage, TORCH_MEMORY)
    return base + job.devices * DEVICE_MEMORY.get(job.stage, 0) + sum(job.size) * per_sample // 1000


def _cost(head: str) -> float:
    if head.endswith(":identity"):
        return TAIL / CNN
    return ours.cost if (ours := registry.head_of(head)) else 1


def _step(job: Job, heads: list[str]) -> float:
    """The seconds of a sample in a training step. The bundled images are tiny."""
    is_tiny = not job.upstream["dataset"][0].where and sum(job.size) < 2000
    return CNN * fmean(map(_cost, heads)) * (0.3 if is_tiny else 1)


def _work(job: Job) -> tuple[float, float]:
    """The seconds in its heads or encoders, and all the others."""
    settings, (train, test) = job.settings, job.size
    if job.stage == "encode":
        spec = settings["encoder"]
        each = (
            1e-4 if spec["library"] == "random" else ENCODERS.get(spec["model"], OTHER_ENCODER)[0]
        )
        return (train + test) * each * ((spec["image_size"] or 224) / 224) ** 2, 0
    if job.stage == "local":
        rows, local = (1 - SHARED) * train, settings["local"]
        # Early stopping comes later where an epoch has few steps.
        epochs = min(local["epochs"], max(12, min(60, 3500 / sqrt(rows))))
        return rows * epochs * 0.85 * _step(job, settings["heads"]), 0
    if job.stage == "features":
        return _viewing(job) * job.values["keep_features"], 0
    if job.stage in ("align", "cooperate", "federate"):
        on_heads, other = _fit(job)
        return on_heads + _viewing_again(job), other
    if job.stage == "analyse":
        return _analysis(job)
    return 0, (train + test) * 3e-5


def shared_samples(job: Job) -> float:
    viewed = job.upstream["features"][0] if "features" in job.upstream else job
    return min(SHARED * job.size[0], float(viewed.settings.get("shared_limit") or "inf"))


def _viewing(features: Job) -> float:
    """The seconds that the heads take for the shared and the evaluation samples."""
    heads, samples = features.upstream["local"][0].settings["heads"], shared_samples(features)
    return features.devices * (samples + features.size[1]) * _step(features, heads) / 3


def _viewing_again(job: Job) -> float:
    """The same for a later job, if the cache does not keep the features that it reads."""
    viewed = job.upstream.get("features", ())
    return sum(_viewing(one) for one in viewed if not one.values.get("keep_features", True))


def _fit(job: Job) -> tuple[float, float]:
    """The seconds of a method's fit and answers, by the parts that the planner says it has."""
    if "rounds" in job.parts:
        return _rounds(job), 0
    settings, shared, test = job.settings, shared_samples(job), job.size[1]
    own = (1 - SHARED) * job.size[0] / job.devices
    # For each device: the samples in a head's training steps, and the other seconds.
    stepped, other = (own + test) / 3, (own + shared + test) * 4e-5 + 0.1
    for part in job.parts:
        if part == "contrastive":
            other += settings["ce"]["epochs"] * shared * CONTRAST
        if part == "per_device":
            other += (settings["co"]["epochs"] * shared + job.devices * test) * LAYER + 0.3
        if part == "deep":
            deep = settings["deep"]
            stepped += (own + shared) * (deep["passes"] + deep["ratio_passes"]) * 1.5
        if part in SMALL_CLASSIFIERS:
            small = settings[SMALL_CLASSIFIERS[part]]
            steps = max(small["min_steps"], shared * small["passes"] / small["batch_size"])
            other += small.get("folds", 1) * min(steps, small["steps"]) * 3.5e-3
            stepped += small.get("head_steps", 0) * 96
    has_heads = job.kind.has_local_models and not job.kind.is_frozen
    step = _step(job, job.upstream["local"][0].settings["heads"]) if has_heads else 0
    return job.devices * stepped * step, job.devices * other


def _rounds(job: Job) -> float:
    """The seconds of federated training."""
    fed, test = job.settings["fed_et"], job.size[1]
    server, clients = _step(job, [fed["server"]]), _step(job, fed.get("clients", [fed["server"]]))
    taught = fed.get("server_steps", 0) * fed["batch_size"]
    each = fed["client_steps"] * fed["batch_size"] + min(taught, shared_samples(job)) / 3
    turn = min(job.devices, fed["clients_per_round"]) * each * clients + taught * server
    return float(1.5 * fed["rounds"] * (turn + test * server / 3 / fed["score_every"]))


def _analysis(job: Job) -> tuple[float, float]:
    analysis, attack = job.settings["analysis"], job.settings.get("attack", {})
    spaces = 1 + len(job.upstream.get("spaces", ()))
    decoding = attack.get("epochs", 0) * shared_samples(job) * 1.5e-3
    if analysis == "shadows":
        local = sum(_work(parent)[0] for parent in job.upstream.get("local", ()))
        return local * attack["shadows"] / job.devices, 0
    if analysis in ("attacks", "membership"):
        (on_heads, other), fits = _fit(job), attack.get("shadows", 1)
        return fits * on_heads, fits * (other + shared_samples(job) * 1e-3) + decoding
    drawn = job.settings.get("geometry", {}).get("samples", 0)
    return 0, spaces * (decoding + drawn * job.devices * 6e-3)
