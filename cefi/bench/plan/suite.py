"""The schema of a suite file."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cefi.bench.plan.paper_items import item_of, items_called, narrowed
from cefi.bench.plan.placement import Placement
from cefi.core import registry
from cefi.core.encoder_spec import EncoderSpec
from cefi.core.errors import CefiError
from cefi.core.settings import Group
from cefi.data.catalogue import DATASETS
from cefi.data.spec import DatasetSpec
from cefi.methods.catalogue import SUITES_DEFAULTS
from cefi.methods.recipe import Recipe

T = TypeVar("T")
REHEARSED = "-rehearsal"  # the end of a rehearsal's name, and so of its folders
TUNED = "-tuning"


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: tuple[T, ...]) -> tuple[T, ...]:
    if not values:
        raise ValueError("the list is empty")
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice")
    return values


def _own_method(value: Any) -> Recipe | str:
    if not isinstance(value, str):
        return Recipe.model_validate(value)
    if not registry.IMPORT_PATH.fullmatch(value):
        raise ValueError(f"give a method's parts, or its class as `module:Class`, not {value!r}")
    return value


OwnMethod = Annotated[Recipe | str, BeforeValidator(_own_method)]
Axis = Annotated[tuple[T, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]
Overrides = dict[str, dict[str, Any]]
Goal = Literal["reconstruction", "attribute", "membership", "extraction"]
EvaluateOn = Literal["test", "dev"]


class Variant(Group):
    """An ablation: a method with some of its parts, or some settings, replaced."""

    method: str = "cefi"
    parts: dict[str, Any] = Field(default_factory=dict)
    settings: Overrides = Field(default_factory=dict)


class Experiment(Group):
    """A grid. In `settings` too, a list of values is an axis."""

    title: str = ""
    dataset: Axis[str]
    shared_set: Axis[str] | None = None
    encoders: Axis[str] = ("scratch",)
    partition: Axis[str]
    devices: Axis[Annotated[int, Field(ge=2, le=1000)]] = (3,)
    seed: Axis[Annotated[int, Field(ge=0)]] = (0,)
    methods: Axis[str] = SUITES_DEFAULTS
    rules: Axis[str] = (*registry.PAPER_RULES, "variance_weighted", "oracle")
    method_settings: dict[str, Overrides] = Field(default_factory=dict)
    variants: dict[str, Variant] = Field(default_factory=dict)
    analyses: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    attacks: dict[Goal, Axis[str]] = Field(default_factory=dict)
    defences: Annotated[tuple[dict[str, Any], ...], BeforeValidator(_as_list)] = ()
    edge_encoder: str | None = None
    evaluate_on: EvaluateOn | None = None
    settings: Overrides = Field(default_factory=dict)


class Suite(Placement):
    """docs/suites.md describes each key."""

    suite: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    experiments: Annotated[dict[str, Experiment], Field(min_length=1)]
    only: Axis[str] | None = None
    rehearse: bool = False
    tune: Annotated[int, Field(ge=0, le=1000)] = 0
    evaluate_on: EvaluateOn = "test"
    encoder_precision: Literal["auto", "half", "float32"] = "auto"
    settings: Overrides = Field(default_factory=dict)

    datasets: dict[str, DatasetSpec] = Field(default_factory=dict)
    encoders: dict[str, EncoderSpec] = Field(default_factory=dict)
    setups: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(default_factory=dict)
    partitions: dict[str, str | list[list[int]]] = Field(default_factory=dict)
    methods: dict[str, OwnMethod] = Field(default_factory=dict)

    beside: str | None = None
    base_dir: str = "."
    data_dir: str = "data"
    plugin_path: Axis[str] = (".",)

    @model_validator(mode="after")
    def _a_device_for_each_site(self) -> Self:
        """Where `devices` is not given, and the sites are known without reading any data."""
        for name, experiment in self.experiments.items():
            published = map(DATASETS.get, experiment.dataset)
            sites = {data.sites if data else 0 for data in published}
            is_natural = experiment.partition == ("natural",)
            is_open = "devices" not in experiment.model_fields_set
            if is_natural and is_open and len(sites) == 1 and 0 not in sites:
                self.experiments[name] = experiment.model_copy(update={"devices": tuple(sites)})
        return self

    def as_asked(self) -> "Suite":
        """With experiments in place of the paper's tables and figures in `only`."""
        own = {k: one.model_dump() for k, one in self.experiments.items() if not item_of(k)}
        experiments, only = dict(self.experiments), list[str]()
        for word in self.only or ():
            items = [] if word in own else items_called(word)
            found = {k: one for item in items for k, one in narrowed(item, own).items()}
            if items and not found:
                raise CefiError(f"no experiment of this suite stands for {word}")
            experiments |= {name: Experiment(**one) for name, one in found.items()}
            only += found or [word]
        name = self.suite.removesuffix(REHEARSED) if self.rehearse else self.suite
        name = name.removesuffix(TUNED) + TUNED if self.tune else name
        name += REHEARSED * self.rehearse
        asked = {"suite": name, "experiments": experiments, "only": (*dict.fromkeys(only),) or None}
        return self.model_copy(update=asked)
