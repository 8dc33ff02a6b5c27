"""Methods by name: the baselines, the presets of cooperative parts, and the federated trainers."""

from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import ValidationInfo, field_validator, model_validator

from cefi.core import registry
from cefi.core.errors import CefiError, unknown
from cefi.core.settings import Group, Settings

PARTS = {
    "alignment": registry.ALIGNMENTS,
    "teacher": registry.TEACHERS,
    "output": registry.OUTPUTS,
    "rule": registry.RULES,
}
# The groups of settings that each of our parts reads. A user's part may read any of them.
READS = {
    "contrastive": ("ce",),
    "gcca": ("gcca",),
    "local": (),
    "local_thorough": (),
    "ratio": ("ratio",),
    "per_device": ("co",),
    "pooled": ("pooled",),
    "deep": ("pooled", "deep"),
    "own_tail": ("pooled",),
}
# All the groups but those of the benchmark's other stages, and the defence, which is keyed apart.
_OTHERS = ("data", "split", "partition", "local", "augment", "defence", "attack", "geometry")
METHOD_GROUPS = tuple(group for group in Settings.model_fields if group not in _OTHERS)


def groups_read(*parts: str | None) -> list[str]:
    groups = (group for part in parts if part for group in READS.get(part, METHOD_GROUPS))
    return list(dict.fromkeys(groups))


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

    @field_validator(*PARTS)
    @classmethod
    def _by_name(cls, word: str | None, info: ValidationInfo) -> str | None:
        """One of our parts is the same part however it is spelt."""
        return word and registry.name_of(word, PARTS[str(info.field_name)])

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        self.code()
        pools = self.output in ("pooled", "deep", "own_tail")
        if self.output == "per_device" and not self.alignment:
            raise ValueError("the output 'per_device' needs an alignment")
        if pools and self.alignment:
            raise ValueError(
                f"the output {self.output!r} reads no embedding; set `alignment: null`"
            )
        if pools and not self.rule:
            raise ValueError(f"the output {self.output!r} needs one `rule`, to pool scores by")
        if self.output == "deep" and (self.teacher, self.rule) != ("ratio", "ratio"):
            raise ValueError("the output 'deep' learns ratios; set `teacher` and `rule` to 'ratio'")
        if self.output != "per_device" and self.is_idealised:
            raise ValueError("`unify` and `exclude_ood` need the output 'per_device'")
        if self.rule == "oracle":
            raise ValueError("the oracle reads labels, so it cannot be a method's rule")
        return self

    def code(self) -> dict[str, str]:
        """The import path of each part. The output's is that of the method's class."""
        named = {kind: getattr(self, kind) for kind in PARTS}
        paths = {
            kind: registry.code(kind, name, PARTS[kind]) for kind, name in named.items() if name
        }
        return paths | ({"output": "cefi.methods.idealised:Idealised"} if self.is_idealised else {})

    @property
    def is_idealised(self) -> bool:
        return self.unify or self.exclude_ood


class Trainer(Group):
    """A federated-learning method. `diversity` off sets Fed-ET's lambda to 0."""

    diversity: bool = True
    uniform: bool = False


RECIPES = {
    "cefi": Recipe(),
    "cefi_strict": Recipe(alignment="gcca", teacher="local_thorough", rule="calibrated"),
    "cefi_plus": Recipe(alignment=None, teacher="ratio", output="pooled", rule="ratio"),
    "cefi_deep": Recipe(alignment=None, teacher="ratio", output="deep", rule="ratio"),
    "ds_fl": Recipe(alignment=None, output="own_tail", rule="count_vote"),
}
AUTO, MOMENTS = "cefi_auto", "cefi_moments"
ADDITIVE = (AUTO, MOMENTS)  # these send sums, and take an epsilon
# Methods that have no parts: each one's class, and the groups of settings that it reads.
WHOLE = {
    AUTO: ("cefi.methods.auto.method:Auto", ("auto", "privacy")),
    MOMENTS: ("cefi.methods.moments.method:Moments", ("moments", "privacy")),
    "fed_aux": ("cefi.methods.rivals.fed_aux:FedAux", ("fed_aux", "pooled")),
    "selective_fd": ("cefi.methods.rivals.selective_fd:SelectiveFd", ("selective_fd", "pooled")),
    "analytic": ("cefi.methods.rivals.analytic:Analytic", ("gcca", "analytic")),
}
RIVALS = ("fed_aux", "selective_fd", "analytic")
_TRANSFER = "cefi.methods.federated.transfer:EnsembleTransfer"
TRAINERS = {
    "fed_et": (_TRANSFER, Trainer()),
    "fed_et_lambda0": (_TRANSFER, Trainer(diversity=False)),
    "fed_df": (_TRANSFER, Trainer(diversity=False, uniform=True)),
    "fed_avg": ("cefi.methods.federated.fed_avg:FedAvg", Trainer(diversity=False)),
}
BASELINES = {
    "solo": "cefi.methods.baselines:Solo",
    "input_sharing": "cefi.methods.baselines:InputSharing",
    "edge_ensemble": "cefi.methods.baselines:EdgeEnsemble",
}
# The keys that a method passes over, in the groups that it reads.
_DISSENT = ("fed_et.diversity_weight", "fed_et.renormalise_dissent")
UNREAD = {
    "ds_fl": ("augment.shift", "augment.flip"),
    "fed_aux": ("pooled.sharpening",),
    "selective_fd": ("pooled.sharpening",),
    "fed_et_lambda0": _DISSENT,
    "fed_df": _DISSENT,
    "fed_avg": (
        *_DISSENT,
        *("fed_et.clients", "fed_et.server_steps", "fed_et.server_lr", "fed_et.weigh_by_size"),
    ),
}
CENTRALISED = "centralised"  # a reference that the benchmark trains, and no federation
DEFAULT_METHODS = ("solo", "input_sharing", "centralised", "cefi", "cefi_strict", "cefi_plus")
METHODS = (*BASELINES, CENTRALISED, *RECIPES, *WHOLE, *TRAINERS)
OUR_CLASSES = {
    *BASELINES.values(),
    *registry.OUTPUTS.values(),
    *dict(TRAINERS.values()),
    *dict(WHOLE.values()),
}


@dataclass(frozen=True)
class Choice:
    """A method as plain values: the import path of its class, and that class's options."""

    code: str
    options: dict[str, Any] = field(default_factory=dict)


def keys_read(choice: Choice) -> set[str]:
    """The settings that a fit by this method reads, as `group.key`, but for its protections."""
    if choice.code in dict(WHOLE.values()):
        groups = [group for group in dict(WHOLE.values())[choice.code] if group != "privacy"]
    elif choice.code in dict(TRAINERS.values()):
        groups = ["fed_et", "model", "augment"]
    elif "teacher" in choice.options:
        groups = groups_read(*(choice.options[part] for part in ("alignment", "teacher", "output")))
    else:
        groups = []
    groups += ["augment"] if "pooled" in groups else []
    usual = Settings()
    keys = {
        f"{group}.{key}" for group in groups for key in type(getattr(usual, group)).model_fields
    }
    name = next((name for name in UNREAD if choose(name) == choice), "")
    return keys - set(UNREAD.get(name, ()))


def choose(method: str | Recipe) -> Choice:
    """From a built-in name, a recipe, or the import path of a user's class."""
    method = RECIPES.get(method, method) if isinstance(method, str) else method
    if isinstance(method, Recipe):
        return Choice(method.code()["output"], method.model_dump())
    if method in TRAINERS:
        return Choice(TRAINERS[method][0], TRAINERS[method][1].model_dump())
    if method in WHOLE:
        return Choice(WHOLE[method][0])
    if method in BASELINES or registry.IMPORT_PATH.fullmatch(method):
        return Choice(BASELINES.get(method, method))
    raise CefiError(unknown("method", method, set(METHODS) - {CENTRALISED}))
