"""torch's Adam through its functional form. The class imports the compiler, for seconds a job."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

FUSED_ON = ("cpu", "cuda")


class Adam:
    """The steps and the state of `torch.optim.Adam`, for one group of parameters."""

    def __init__(self, parameters: Iterable[nn.Parameter], weight_decay: float) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.weight_decay, first = weight_decay, self.parameters[0]
        self.fused = first.device.type in FUSED_ON
        # A tensor, since a CUDA graph would keep a float's first value.
        precision = torch.float32 if first.is_cuda else torch.float64
        self.lr = torch.zeros((), dtype=precision, device=first.device if self.fused else "cpu")
        self.state = [
            {
                "step": torch.zeros((), device=parameter.device if self.fused else "cpu"),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
            for parameter in self.parameters
        ]

    def restart(self) -> None:
        """As new, but in the same tensors, so that a captured step goes on working."""
        for state in self.state:
            for value in state.values():
                value.zero_()

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        moved: list[Tensor] = []
        gradients, states = [], []
        for parameter, state in zip(self.parameters, self.state, strict=True):
            if parameter.grad is not None:
                moved.append(parameter)
                gradients.append(parameter.grad)
                states.append(state)
        adam(
            moved,
            gradients,
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [state["step"] for state in states],
            fused=self.fused,
            capturable=self.lr.is_cuda,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            maximize=False,
            lr=self.lr if self.fused else self.lr.item(),
            weight_decay=self.weight_decay,
        )
