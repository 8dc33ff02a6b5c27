"""What a suite's names stand for: its own definitions first, then the registry."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cefi.bench.plan import rehearsal
from cefi.bench.plan.estimators import ESTIMATORS
from cefi.bench.plan.suite import Suite
from cefi.core import registry
from cefi.core.encoder_spec import EncoderSpec
from cefi.core.errors import CefiError, unknown
from cefi.core.imports import resolve
from cefi.data import catalogue
from cefi.data.partitions import layouts
from cefi.data.spec import DatasetSpec
from cefi.methods.catalogue import SPECS, Settings
from cefi.methods.recipe import Recipe


@dataclass(frozen=True)
class Names:
    suite: Suite

    def path(self, path: str) -> str:
        return str(Path(self.suite.base_dir) / Path(path).expanduser())

    def dataset(self, name: str) -> DatasetSpec | catalogue.Published:
        if spec := self.suite.datasets.get(name):
            if spec.path and not Path(self.path(spec.path)).exists():
                raise CefiError(f"the data set's path {self.path(spec.path)} does not exist")
            return spec
        if published := self.published(name):
            return published
        if registry.IMPORT_PATH.fullmatch(name):
            return DatasetSpec(loader=name)
        raise CefiError(unknown("data set", name, [*self.suite.datasets, *catalogue.DATASETS]))

    def published(self, name: str) -> catalogue.Published | None:
        found = catalogue.DATASETS.get(name)
        return rehearsal.data(found) if found and self.suite.rehearse else found

    def brief(self, settings: Settings) -> Settings:
        return rehearsal.brief(settings) if self.suite.rehearse else settings

    def encoder(self, name: str) -> EncoderSpec | None:
        """The frozen encoder of that name, or None for a head that is trained from scratch."""
        spec = self.suite.encoders.get(name) or registry.ENCODERS.get(name)
        if spec and self.suite.rehearse and spec.library in registry.HUB_LIBRARIES:
            return rehearsal.encoder(name, spec)
        if spec and spec.path:
            return spec.model_copy(update={"path": self.path(spec.path)})
        return spec

    def setup(self, name: str, dataset: str) -> tuple[str, ...]:
        """The encoders or heads that the devices take in turn."""
        setups = registry.SETUPS | self.suite.setups
        known = ["scratch", *registry.HEADS, *ESTIMATORS, *registry.ENCODERS, *self.suite.encoders]
        members = setups.get(name, (name,))
        data = self.dataset(dataset)
        for member in members:
            if member not in known and not registry.IMPORT_PATH.fullmatch(member):
                raise CefiError(unknown("encoder set-up", member, [*known, *setups]))
            if isinstance(data, catalogue.Published) and data.modality not in self.takes(member):
                raise CefiError(f"{member!r} cannot take {dataset}, which is {data.modality} data")
        if len({self.encoder(member) is None for member in members}) > 1:
            raise CefiError(f"the set-up {name!r} mixes frozen encoders with scratch heads")
        if len({member in ESTIMATORS for member in members}) > 1:
            raise CefiError(f"the set-up {name!r} mixes scikit-learn models with networks")
        default = data.head if isinstance(data, catalogue.Published) else "scratch"
        heads = (default if member == "scratch" else member for member in members)
        return tuple(rehearsal.HEADS.get(h, h) if self.suite.rehearse else h for h in heads)

    def takes(self, member: str) -> tuple[str, ...]:
        if (spec := self.encoder(member)) and spec.takes_text:
            return ("text",)
        if spec and spec.library in registry.LIBRARIES:
            is_open = spec.library == "transformers" and member in self.suite.encoders
            return ("image", "text") if is_open else ("image",)
        head = registry.HEADS.get(member)
        return head.modalities if head else tuple(registry.DEFAULT_HEADS)

    def partition(self, name: str, dataset: str, devices: int) -> dict[str, Any]:
        """The partition's function and arguments, checked where the classes are known."""
        published = self.published(dataset)
        partition = self._partition(name, published)
        if published and (layout := partition.get("layout")):
            is_fine = partition["function"].endswith("by_fine_layout")
            classes = catalogue.FINE_PER_COARSE if is_fine else published.classes
            held = resolve(layout)(classes, devices) if isinstance(layout, str) else layout
            layouts.check(held, classes, devices)
        if published and "each" in partition:
            layouts.counted(published.classes, devices, partition["each"])
        if published and partition.get("fine") and dataset != "cifar100":
            raise CefiError(f"{name!r} needs fine classes, which {dataset} does not have")
        if published and partition == catalogue.NATURAL and not published.sites:
            raise CefiError(f"{name!r} needs sites, which {dataset} does not have")
        return partition

    def _partition(self, name: str, published: catalogue.Published | None) -> dict[str, Any]:
        own = self.suite.partitions.get(name, name)
        if isinstance(own, list):
            return {"function": "cefi.data.partitions.assign:by_layout", "layout": own}
        if match := catalogue.DIRICHLET.fullmatch(own):
            if not float(match[2]) > 0:
                raise CefiError("Dirichlet's alpha must be above 0")
            function = "cefi.data.partitions.assign:dirichlet"
            return {"function": function, "alpha": float(match[2]), "fine": bool(match[1])}
        if match := catalogue.COUNTED.fullmatch(own):
            function = "cefi.data.partitions.assign:by_counted_layout"
            return {"function": function, "each": int(match[1])}
        known = {**catalogue.PARTITIONS, **(published.partitions if published else {})}
        if own in known:
            if (partition := known[own]) is None:
                raise CefiError(f"this data set has no {own!r} partition")
            return dict(partition)
        if registry.IMPORT_PATH.fullmatch(own):
            return {"function": own}
        valid = [*known, *self.suite.partitions, *catalogue.DIRICHLET_EXAMPLES, "classes_2"]
        raise CefiError(unknown("partition", own, valid))

    def method(self, name: str) -> Recipe | str:
        """A recipe, the import path of a user's class, or a built-in name."""
        if name in self.suite.methods:
            return self.suite.methods[name]
        if name not in SPECS and not registry.IMPORT_PATH.fullmatch(name):
            raise CefiError(unknown("method", name, [*SPECS, *self.suite.methods]))
        return name

    def own_class(self, name: str) -> str | None:
        """The import path of the user's class that goes by `name`, if one does."""
        path = self.suite.methods.get(name, name)
        return path if isinstance(path, str) and registry.IMPORT_PATH.fullmatch(path) else None
