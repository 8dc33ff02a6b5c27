"""Methods: the baselines, the presets of cooperative parts, and the federated trainers."""

from typing import Self

from pydantic import model_validator

from cefi.core import registry
from cefi.core.settings import Group


class Recipe(Group):
    """A cooperative method, as parts that can each be switched alone.

    Attributes:
        alignment: what builds the consensus space; None for no such space.
        teacher: how a device scores the shared set.
        output: how those scores become output layers.
        rule: how devices' scores are combined; None for every rule of the experiment.
        unify: idealised (Sec. IV-H): every embedding is replaced by the devices' mean.
        exclude_ood: idealised: a device skips shared samples of classes that it lacks.
    """

    alignment: str | None = "contrastive"
    teacher: str = "local"
    output: str = "per_device"
    rule: str | None = None
    unify: bool = False
    exclude_ood: bool = False

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        self.code()
        if self.output == "per_device" and not self.alignment:
            raise ValueError("the output 'per_device' needs an alignment")
        if self.output in ("pooled", "own_tail") and self.alignment:
            raise ValueError(
                f"the output {self.output!r} reads no embedding; set `alignment: null`"
            )
        if self.output != "per_device" and not self.rule:
            raise ValueError(f"the output {self.output!r} needs one `rule`, to pool scores by")
        if self.output != "per_device" and (self.unify or self.exclude_ood):
            raise ValueError("`unify` and `exclude_ood` need the output 'per_device'")
        if self.rule == "oracle":
            raise ValueError("the oracle reads labels, so it cannot be a method's rule")
        return self

    def code(self) -> dict[str, str]:
        """The import path of each part."""
        parts = {
            "alignment": (self.alignment, registry.ALIGNMENTS),
            "teacher": (self.teacher, registry.TEACHERS),
            "output": (self.output, registry.OUTPUTS),
            "rule": (self.rule, registry.RULES),
        }
        return {
            kind: registry.code(kind, name, known) for kind, (name, known) in parts.items() if name
        }

    @property
    def reads_own_data(self) -> bool:
        return self.teacher == "ratio" or self.output != "per_device"


class Trainer(Group):
    """A federated-learning method. `diversity` off sets Fed-ET's lambda to 0."""

    function: str = "cefi.methods.federated.transfer:EnsembleTransfer"
    diversity: bool = True
    uniform: bool = False


RECIPES = {
    "cefi": Recipe(),
    "cefi_strict": Recipe(alignment="gcca", teacher="local_thorough", rule="calibrated"),
    "cefi_plus": Recipe(alignment=None, teacher="ratio", output="pooled", rule="ratio"),
    "ds_fl": Recipe(alignment=None, output="own_tail", rule="count_vote"),
}
TRAINERS = {
    "fed_et": Trainer(),
    "fed_et_lambda0": Trainer(diversity=False),
    "fed_df": Trainer(diversity=False, uniform=True),
    "fed_avg": Trainer(function="cefi.methods.federated.fed_avg:FedAvg", diversity=False),
}
BASELINES = ("solo", "input_sharing", "centralised", "edge_ensemble")
DEFAULT_METHODS = ("solo", "input_sharing", "centralised", "cefi", "cefi_strict", "cefi_plus")
METHODS = (*BASELINES, *RECIPES, *TRAINERS)
