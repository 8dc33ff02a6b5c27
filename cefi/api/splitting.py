"""Finds the head and the tail of a scikit-learn estimator, or of a torch model."""

import copy
from collections import OrderedDict
from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline
from torch import fx, nn

from cefi.api.calls import Model
from cefi.api.evaluation_mode import evaluating
from cefi.core.errors import CefiError, unknown

Outputs = Literal["logits", "probabilities"]


def unchanged(inputs: Any) -> Any:
    return inputs


def split_estimator(estimator: Any) -> tuple[Model, Model, Outputs]:
    """A pipeline's last step is the tail. Any other estimator is a tail on the bare inputs."""
    if not hasattr(estimator, "classes_"):
        raise CefiError(
            f"from_sklearn needs a fitted classifier, not this {type(estimator).__name__}"
        )
    if np.ndim(estimator.classes_[0]):
        raise CefiError("from_sklearn needs a classifier with one label for each sample")
    last, steps = getattr(estimator, "best_estimator_", estimator), []
    while isinstance(last, Pipeline):
        steps += [step for _, step in last.steps[:-1] if hasattr(step, "transform")]
        last = getattr(last[-1], "best_estimator_", last[-1])
    head = Transforms(steps) if steps else unchanged
    if hasattr(last, "predict_proba"):
        return head, last.predict_proba, "probabilities"
    if (
        not hasattr(last, "decision_function")
        or getattr(last, "decision_function_shape", "") == "ovo"
    ):
        raise CefiError(f"this {type(last).__name__} gives no score for each class")
    return head, last.decision_function, "logits"


class Transforms:
    def __init__(self, steps: list[Any]) -> None:
        self.steps = steps

    def __call__(self, inputs: Any) -> Any:
        for step in self.steps:
            inputs = step.transform(inputs)
        return inputs


def split_module(model: nn.Module, split_at: int | str) -> tuple[nn.Module, nn.Module]:
    """The tail starts at the submodule `split_at`. Both parts share the model's own weights."""
    if not isinstance(model, nn.Module):
        raise CefiError(f"from_torch needs a torch module, not a {type(model).__name__}")
    children = list(model._modules.items())  # named_children skips a module that is used twice
    names = [name for name, _ in children]
    if not isinstance(split_at, str):
        if not -len(names) <= split_at < len(names):
            raise CefiError(f"split_at is {split_at}, and the model has {len(names)} submodules")
        split_at = names[split_at]
    if split_at not in (known := [*names, *(name for name, _ in model.named_modules() if name)]):
        raise CefiError(unknown("submodule", split_at, set(known)))
    if type(model).forward is nn.Sequential.forward and split_at in names:
        place = names.index(split_at)
        halves: Any = children[:place], children[place:]
        return nn.Sequential(OrderedDict(halves[0])), nn.Sequential(OrderedDict(halves[1]))
    return _split_traced(model, split_at)


def _split_traced(model: nn.Module, name: str) -> tuple[nn.Module, nn.Module]:
    class Tracer(fx.Tracer):
        def is_leaf_module(self, module: nn.Module, qualified: str) -> bool:
            return not name.startswith(f"{qualified}.")

    advice = "Give Device(head, tail, classes) the two parts yourself."
    try:
        with evaluating(model):
            graph = Tracer().trace(model)
    except Exception as error:  # tracing runs the user's forward
        raise CefiError(f"torch.fx cannot trace this model ({error}). {advice}") from error
    starts = [node for node in graph.nodes if node.op == "call_module" and node.target == name]
    if len(starts) != 1 or len(starts[0].all_input_nodes) != 1:
        raise CefiError(f"the model must call {name!r} once, with one tensor. {advice}")
    features = starts[0].all_input_nodes[0]

    head, tail, copies = copy.deepcopy(graph), fx.Graph(), dict[fx.Node, fx.Node]()
    *_, end = head.nodes
    end.args = (next(node for node in head.nodes if node.name == features.name),)

    def copied(node: fx.Node) -> fx.Node:
        if node.op == "placeholder" and node not in copies:
            raise CefiError(f"part of the model's input goes around {name!r}. {advice}")
        if node not in copies:
            copies[node] = tail.node_copy(node, copied)
        return copies[node]

    copies[features] = tail.placeholder("features")
    copied(list(graph.nodes)[-1])
    for node in list(head.nodes)[-2::-1]:
        if node.op == "placeholder" or node.name == features.name:
            break
        if not node.users:
            head.erase_node(node)
    return fx.GraphModule(model, head), fx.GraphModule(model, tail)


def outputs_of(tail: nn.Module) -> Outputs:
    *_, last = tail.modules()
    ending = type(last).__name__
    if (
        isinstance(tail, fx.GraphModule)
        and (node := list(tail.graph.nodes)[-2]).op != "call_module"
    ):
        ending = getattr(node.target, "__name__", node.target)
    return "probabilities" if ending.lower() in ("softmax", "sigmoid") else "logits"


def width_of(tail: nn.Module) -> int:
    """How many classes it scores. One output is a binary model's."""
    layers = [part for part in tail.modules() if isinstance(part, nn.Linear)]
    if not layers:
        raise CefiError("the tail has no linear layer to count the classes by; give `classes`")
    return max(2, layers[-1].out_features)
