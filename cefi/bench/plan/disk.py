"""How much of the cache a job is expected to fill."""

from cefi.bench.plan.costs import shared_samples
from cefi.bench.plan.job import Job
from cefi.core import registry
from cefi.data.catalogue import DATASETS

FLOAT, INTEGER = 4, 8  # bytes
# For each of our heads: its weights, and the width of its features, on the paper's data.
HEADS = {
    "cnn": (65e3, 1024),
    "mlp": (200e3, 256),
    "conv_gru": (85e3, 128),
    "lstm": (2.7e6, 128),
    "resnet8": (80e3, 64),
    "resnet18": (11.2e6, 512),
    "vgg_small": (1e6, 256),
    "vgg19": (20e6, 512),
}
# The widths of frozen encoders' features, by the model's id.
WIDTHS = {
    "timm/resnet50.a1_in1k": 2048,
    "timm/resnet18.a1_in1k": 512,
    "timm/convnextv2_base.fcmae_ft_in22k_in1k": 1024,
    "facebook/dinov2-small": 384,
    "sentence-transformers/all-MiniLM-L6-v2": 384,
    "intfloat/e5-small-v2": 384,
}
USUAL_WIDTH, USUAL_CLASSES, SAMPLE_BYTES, EMBEDDING = 768, 10, 3100, 256
SCORED_ROW = 1500  # bytes of the record for a row of metrics


def disk_mb(job: Job) -> float:
    return _bytes(job) / 1e6


def _bytes(job: Job) -> float:
    match job.stage:
        case "dataset":
            return SAMPLE_BYTES * sum(job.size)
        case "encode":
            return FLOAT * _encoded_width(job) * sum(job.size)
        case "local":
            return _models(job) + job.kind.is_centralised * _answers(job)
        case "features" | "gather" if job.values.get("keep_features", True):
            return FLOAT * sum(_widths(job)) * (shared_samples(job) + job.size[1])
        case "align":
            inputs = sum(_widths(job.upstream["features"][0]))
            return (
                FLOAT * EMBEDDING * (inputs + job.devices * EMBEDDING * ("gcca" not in job.parts))
            )
        case "cooperate" | "federate":
            return _fitted(job)
        case "score":
            return _scores(job)
    return 0


def _classes(job: Job) -> int:
    published = DATASETS.get(job.upstream["dataset"][0].label)
    return published.classes if published else USUAL_CLASSES


def _encoded_width(encode: Job) -> int:
    spec = encode.settings["encoder"]
    return 384 if spec["library"] == "random" else WIDTHS.get(spec["model"], USUAL_WIDTH)


def _head(path: str) -> tuple[float, int]:
    """Its weights and its width. A user's head is taken to be like `cnn`."""
    names = {head.builder: name for name, head in registry.HEADS.items()}
    return HEADS[names.get(path, "cnn")]


def _widths(job: Job) -> list[int]:
    """The width of each device's features, in a `local`, `features` or `gather` job."""
    if job.kind.is_frozen:
        return [_encoded_width(encode) for encode in job.upstream["encode"]]
    local = job if job.stage == "local" else job.upstream["local"][0]
    return [_head(head)[1] for head in local.settings["heads"]]


def _models(local: Job) -> float:
    heads = 0 if local.kind.is_frozen else sum(_head(head)[0] for head in local.settings["heads"])
    hidden = local.settings["model"]["tail_width"]
    return FLOAT * float(heads + hidden * sum(width + _classes(local) for width in _widths(local)))


def _answers(job: Job) -> float:
    """The labels and the scores of one origin under one rule."""
    return job.size[1] * (INTEGER + FLOAT * _classes(job))


def _fitted(job: Job) -> float:
    """A method's output layers, and its answers or the logits for the experiment's rules."""
    devices, classes = job.devices, _classes(job)
    layers = FLOAT * devices * EMBEDDING * (EMBEDDING + classes) * job.kind.is_aligned
    if not _awaits_rule(job):
        return layers + devices * _answers(job)
    on_shared = FLOAT * devices * shared_samples(job) * classes * job.kind.has_views
    if "rules" in job.settings:
        return layers + on_shared + devices * len(job.settings["rules"]) * _answers(job)
    # Without an alignment, all the origins are told the same.
    origins = devices if job.kind.is_aligned else 1
    return layers + on_shared + FLOAT * origins * devices * job.size[1] * classes


def _awaits_rule(job: Job) -> bool:
    method = job.settings.get("method", {"name": "", "options": {}})
    is_open_recipe = "per_device" in job.parts and not method["options"]["rule"]
    return is_open_recipe or method["name"] in ("input_sharing", "edge_ensemble")


def _scores(score: Job) -> float:
    """Its record, and its predicted labels, which are compressed to about half a byte each."""
    fits = [jobs[0] for role, jobs in score.upstream.items() if role.startswith("answers")]
    ways = sum(len(score.settings["rules"]) if _awaits_rule(fit) else 1 for fit in fits)
    return ways * score.devices * (SCORED_ROW + score.size[1] / 2)
