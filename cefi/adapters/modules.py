"""Finds the head and the tail of a torch model."""

import copy
from collections import OrderedDict
from contextlib import suppress
from typing import Any

from torch import fx, jit, nn

from cefi.adapters.calls import Outputs
from cefi.adapters.evaluation_mode import evaluating
from cefi.adapters.tapping import Tapped, Whole
from cefi.core.errors import CefiError, unknown


def unwrapped(model: nn.Module) -> nn.Module:
    """Less the wrappers that only say how it runs, and under which no hook would work."""
    if not isinstance(model, nn.Module):
        raise CefiError(f"from_torch needs a torch module, not a {type(model).__name__}")
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    compiled = dict(model.named_children()).get("_orig_mod")
    return model if compiled is None else unwrapped(compiled)


def split_module(
    model: nn.Module, split_at: int | str | None, gives_logits: bool = True
) -> tuple[nn.Module, nn.Module]:
    """The tail starts at the submodule `split_at`, or by default at the last linear layer.

    Both parts share the model's own weights.
    """
    children: Any = list(model._modules.items())  # named_children skips one that is used twice
    names, name = [name for name, _ in children], _name_of(model, split_at)
    is_scripted = isinstance(model, jit.ScriptModule)
    is_sequence = type(model).forward is nn.Sequential.forward if not is_scripted else False
    if (is_sequence or (_kind(model) == "Sequential" and is_scripted)) and name in names:
        head, tail = children[: names.index(name)], children[names.index(name) :]
        return nn.Sequential(OrderedDict(head)), nn.Sequential(OrderedDict(tail))
    if is_scripted:  # it takes no hooks
        return nn.Identity(), model
    if name:
        with suppress(CefiError):
            parts = _split_traced(model, name)
            if split_at is not None or len(_weighted(parts[1])) == 1:
                return parts
    name = None if split_at is None else name
    return Tapped(model, name), Whole(model, name, gives_logits)


def _kind(module: nn.Module) -> str:
    return str(getattr(module, "original_name", type(module).__name__))  # TorchScript's


def _weighted(model: nn.Module) -> list[str]:
    return [name for name, part in model.named_children() if list(part.parameters())]


def _name_of(model: nn.Module, split_at: int | str | None) -> str | None:
    names = list(model._modules.keys())
    if split_at is None:
        last = _weighted(model)[-1:]
        return last[0] if last and _kind(getattr(model, last[0])) == "Linear" else None
    if not isinstance(split_at, str):
        if not -len(names) <= split_at < len(names):
            raise CefiError(f"split_at is {split_at}, and the model has {len(names)} submodules")
        return str(names[split_at])
    known = {*names, *(name for name, _ in model.named_modules() if name)}
    within = [name for name in known if name.endswith(f".{split_at}")]  # as under a wrapper
    if split_at not in known and len(within) != 1:
        raise CefiError(unknown("submodule", split_at, known))
    return split_at if split_at in known else within[0]


def _split_traced(model: nn.Module, name: str) -> tuple[nn.Module, nn.Module]:
    class Tracer(fx.Tracer):
        def is_leaf_module(self, module: nn.Module, qualified: str) -> bool:
            return not name.startswith(f"{qualified}.")

    try:
        with evaluating(model):
            graph = Tracer().trace(model)
    except Exception as error:  # tracing runs the user's forward
        raise CefiError("torch.fx cannot trace this model") from error
    starts = [node for node in graph.nodes if node.op == "call_module" and node.target == name]
    has_one_output = isinstance(list(graph.nodes)[-1].args[0], fx.Node)
    if len(starts) != 1 or len(starts[0].all_input_nodes) != 1 or not has_one_output:
        raise CefiError(f"the model must call {name!r} once, with one tensor, and give one")
    features = starts[0].all_input_nodes[0]

    head, tail, copies = copy.deepcopy(graph), fx.Graph(), dict[fx.Node, fx.Node]()
    *_, end = head.nodes
    end.args = (next(node for node in head.nodes if node.name == features.name),)

    def copied(node: fx.Node) -> fx.Node:
        if node.op == "placeholder" and node not in copies:
            raise CefiError(f"part of the model's input goes around {name!r}")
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
    if isinstance(tail, Whole):
        return "logits"
    *_, last = tail.modules()
    ending = _kind(last)
    if (
        isinstance(tail, fx.GraphModule)
        and (node := list(tail.graph.nodes)[-2]).op != "call_module"
    ):
        ending = getattr(node.target, "__name__", node.target)
    return "probabilities" if ending.lower() in ("softmax", "sigmoid") else "logits"


def names_of(model: nn.Module) -> list[str] | None:
    """A Hugging Face classifier's own, unless they are its placeholders."""
    names = getattr(getattr(model, "config", None), "id2label", None)
    if not names or names[0] == "LABEL_0":
        return None
    return [names[k] for k in range(len(names))]


def width_of(tail: nn.Module) -> int:
    """How many classes it scores. One output is a binary model's."""
    layers: list[Any] = [part for part in tail.modules() if hasattr(part, "out_features")]
    if not layers:
        raise CefiError("the tail has no linear layer to count the classes by; give `classes`")
    # Layers may be defined in any order, and the last is one that feeds no other.
    fed = {getattr(layer, "in_features", 0) for layer in layers}
    ends = [layer for layer in layers if layer.out_features not in fed]
    last = ends[-1] if ends and isinstance(tail, Whole) else layers[-1]
    return max(2, int(last.out_features))
