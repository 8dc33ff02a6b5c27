"""The settings of federated learning, and what its methods' specs have in common."""

from dataclasses import replace
from types import MappingProxyType
from typing import Any, Literal

from pydantic import model_validator

from cefi.core.method_spec import Spec
from cefi.core.settings import BatchSize, Count, Group, NonNegative, Options, Positive, Precision

DISSENT = ("fed_et.diversity_weight", "fed_et.renormalise_dissent")


class Trainer(Group):
    """`diversity` off sets Fed-ET's lambda to 0. With `uniform`, the teachers count alike."""

    diversity: bool = True
    uniform: bool = False


class FedEtSettings(Options):
    """Federated learning of one server model."""

    as_published = MappingProxyType({"balanced_clients": False, "weigh_by_size": False})

    form: Literal["ours", "paper"] = "ours"
    """`paper` turns off `balanced_clients` and `weigh_by_size`, which Fed-ET's paper lacks."""
    rounds: Count = 100
    """The rounds."""
    clients_per_round: Count = 10
    """The clients that are sampled in each."""
    server: str = "vgg19"
    """The head of the server's model."""
    clients: tuple[str, ...] = ()
    """The heads that clients take in turn; by default the experiment's `encoders`."""
    representation_width: Count = 128
    """The width of the last layers, which all the models have in common."""
    client_steps: Count = 30
    """A client's steps in a round."""
    server_steps: Count = 128
    """The server's steps in a round."""
    batch_size: BatchSize = 64
    """The samples in a step."""
    optimiser: Literal["adam", "sgd"] = "sgd"
    """`adam`, or `sgd` with a momentum of 0.9."""
    lr: Positive = 0.05
    """The learning rate of the first round. Under `adam`, the default is 0.001."""
    final_lr: NonNegative = 1e-5
    """The learning rate at the end of the cosine schedule."""
    server_lr: Positive | None = 3e-4
    """The server distils with Adam at this rate. With `null`, it does as the clients do."""
    balanced_clients: bool = True
    """A client adds its log label shares to its logits, so as not to unlearn the other classes."""
    weigh_by_size: bool = True
    """Average models by their clients' sizes, which the clients then tell."""
    score_every: Count = 1
    """The benchmark scores the server's model after every so many rounds."""
    weight_decay: NonNegative = 5e-4
    """The weight decay."""
    diversity_weight: NonNegative = 0.05
    """Fed-ET's lambda."""
    renormalise_dissent: bool = False
    """Normalise the dissenters' weights among themselves, and not over all clients."""
    precision: Precision = "float32"
    """`bf16` trains ResNets and VGG in bfloat16 on a GPU."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_follow(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        usual: dict[str, Any] = {**cls.as_published} if given.get("form") == "paper" else {}
        return usual | ({"lr": 1e-3} if given.get("optimiser") == "adam" else {}) | given


FEDERATED = Spec(
    family="federated",
    options={"fed_et": FedEtSettings},
    reads=("fed_et", "model", "augment"),
    ignores=("model.tail_width", "model.tail_classes", "model.unit_features", "model.dropout"),
    search={"fed_et.lr": (0.001, 0.003, 0.01, 0.05), "fed_et.client_steps": (10, 30, 60)},
    reads_labels="yes",
    rests_on_shared_set=False,
    has_server=True,
    sends_queries=False,
    sends_in_fit="embeddings",  # which stands for all but answers
    shares_inputs=False,
    shares_parameters="yes",
    sends="small models' weights, every round",
    reveals="The server gets the weights of models that were trained on the private data.",
)
TRANSFER = replace(FEDERATED, code="cefi.methods.fed_et.method:EnsembleTransfer")

_OF_TRANSFER = ("clients", "server_steps", "server_lr", "weigh_by_size")
AVERAGING = replace(
    FEDERATED,
    ignores=(*FEDERATED.ignores, *DISSENT, *(f"fed_et.{key}" for key in _OF_TRANSFER)),
    preset=Trainer(diversity=False),
    needs_common_encoder=True,
    sends="the large model's weights, every round",
)
