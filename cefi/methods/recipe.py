"""A method made of parts, each of which a suite can switch alone."""

from dataclasses import replace
from typing import Any, Self

from pydantic import ValidationInfo, field_validator, model_validator

from cefi.core import registry
from cefi.core.method_spec import Spec
from cefi.core.settings import Group

# Each part's import path, and the groups of settings that it reads.
ALIGNMENTS = {
    "contrastive": ("cefi.methods.cefi.contrastive:Contrastive", ("ce",)),
    "gcca": ("cefi.methods.common.gcca:Gcca", ("gcca",)),
}
TEACHERS = {
    "local": ("cefi.methods.cefi.distillation:LOCAL", ()),
    "local_thorough": ("cefi.methods.cefi.distillation:LOCAL_THOROUGH", ()),
    "ratio": ("cefi.methods.common.pooling.ratios:RATIO", ("ratio",)),
}
OUTPUTS = {
    "per_device": ("cefi.methods.cefi.method:PerDevice", ("co",)),
    "pooled": ("cefi.methods.common.pooling.method:Pooled", ("pooled", "augment")),
    "deep": ("cefi.methods.cefi_deep.method:Deep", ("pooled", "deep", "augment")),
    # Where a tail cannot be copied, it does as `pooled`.
    "own_tail": ("cefi.methods.ds_fl.method:OwnTail", ("ds_fl", "pooled", "augment")),
}
_PARTS: dict[str, dict[str, tuple[str, tuple[str, ...]]]] = {
    "alignment": {**ALIGNMENTS},
    "teacher": {**TEACHERS},
    "output": {**OUTPUTS},
}
_PATHS = {kind: {name: part[0] for name, part in named.items()} for kind, named in _PARTS.items()}
_PATHS["rule"] = registry.RULES
IDEALISED = "cefi.methods.cefi.idealised:Idealised"


class Recipe(Group):
    """A method, as the names of its parts.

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

    @field_validator(*_PATHS)
    @classmethod
    def _by_name(cls, word: str | None, info: ValidationInfo) -> str | None:
        """One of our parts is the same part however it is spelt."""
        named = _PATHS[str(info.field_name)].items()
        return next((name for name, path in named if path == word), word)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        self.code()
        if self.output == "per_device" and not self.alignment:
            raise ValueError("the output 'per_device' needs an alignment")
        if self.pools and self.alignment:
            raise ValueError(
                f"the output {self.output!r} reads no embedding; set `alignment: null`"
            )
        if self.pools and not self.rule:
            raise ValueError(f"the output {self.output!r} needs one `rule`, to pool scores by")
        if self.output == "deep" and (self.teacher, self.rule) != ("ratio", "ratio"):
            raise ValueError("the output 'deep' learns ratios; set `teacher` and `rule` to 'ratio'")
        if self.output != "per_device" and self.is_idealised:
            raise ValueError("`unify` and `exclude_ood` need the output 'per_device'")
        if self.rule == "oracle":
            raise ValueError("the oracle reads labels, so it cannot be a method's rule")
        return self

    @property
    def pools(self) -> bool:
        return self.output in OUTPUTS.keys() - {"per_device"}

    @property
    def is_idealised(self) -> bool:
        return self.unify or self.exclude_ood

    def code(self) -> dict[str, str]:
        """The import path of each part. The output's is that of the method's class."""
        named = {kind: getattr(self, kind) for kind in _PATHS}
        paths = {
            kind: registry.code(kind, name, _PATHS[kind]) for kind, name in named.items() if name
        }
        return paths | ({"output": IDEALISED} if self.is_idealised else {})

    def reads(self, *kinds: str) -> tuple[str, ...] | None:
        """Names the groups of settings of these kinds of part. A user's part may read any."""
        named = [(kind, name) for kind in kinds if (name := getattr(self, kind))]
        if any(name not in _PARTS[kind] for kind, name in named):
            return None
        return tuple(group for kind, name in named for group in _PARTS[kind][name][1])

    def spec(self, **described: Any) -> Spec:
        """Builds the spec from the parts, and from what is `described` of a built-in method."""
        if self.output not in OUTPUTS:
            return Spec(code=self.output, preset=self)
        spec = Spec(
            code=self.code()["output"],
            family="ours",
            preset=self,
            reads=self.reads(*_PARTS),
            reads_labels="yes" if self.pools or self.teacher == "ratio" else "no",
            # Without a rule it is the paper's method, which stays as it was published.
            doubts_far_queries=bool(self.rule),
            may_lean=bool(self.rule),
            is_idealised=self.is_idealised,
            sends_queries=not self.pools,
            sends_in_fit="answers" if self.pools else None,
            shares_inputs=False,
            shares_parameters="no",
        )
        return replace(spec, **described)
