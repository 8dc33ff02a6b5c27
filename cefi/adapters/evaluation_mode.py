"""Keeps a user's torch modules in evaluation mode while they answer, in any number of threads."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

_lock = threading.Lock()
_calls: Counter[int] = Counter()  # that are under way in each module that was training


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Holds in evaluation mode a module, or those that a function or a method calls.

    A module goes back to training when the last call that uses it ends.
    """
    thread, seen, held = threading.get_ident(), set[int](), list[nn.Module]()

    def hold(module: nn.Module, _: Any = None) -> None:
        if threading.get_ident() != thread or id(module) in seen:
            return
        with _lock:
            for part in module.modules():
                if id(part) not in seen and (part.training or id(part) in _calls):
                    _calls[id(part)] += 1
                    part.training = False
                    held.append(part)
                seen.add(id(part))

    def release() -> None:
        with _lock:
            for part in held:
                _calls[id(part)] -= 1
                if not _calls[id(part)]:
                    del _calls[id(part)]
                    part.training = True

    with ExitStack() as stack:
        stack.callback(release)
        if isinstance(owner := getattr(model, "__self__", model), nn.Module):
            hold(owner)
        else:
            stack.enter_context(register_module_forward_pre_hook(hold))
        yield
