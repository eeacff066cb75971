"""The optimiser behind every update."""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOST_GRADIENT = 10.0
MOMENTUM = 0.95
SMALLEST_MATRIX = 8  # A layer with fewer inputs or outputs is left to Adam.


class Optimizer:
    """Adam that skips, and counts, a step whose gradient is not finite.

    With `muon`, weight matrices take the step of Muon (Jordan et al., 2024) instead, scaled to the size of Adam's.
    `torch.optim.Muon` would not do: it is newer than our oldest torch, and refuses stacks of matrices.
    """

    def __init__(self, parameters: Iterable[torch.nn.Parameter], *, muon: bool = False) -> None:
        self.parameters = list(parameters)
        self.momenta = {
            at: torch.zeros_like(parameter)
            for at, parameter in enumerate(self.parameters)
            if muon and parameter.ndim in (2, 3) and min(parameter.shape[-2:]) >= SMALLEST_MATRIX
        }
        self.adam = torch.optim.Adam(self.parameters, fused=True)
        self.skipped = 0

    def step(self, loss: Tensor, rate: float) -> None:
        self.adam.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self.parameters, MOST_GRADIENT, foreach=True).isfinite():
            self.skipped += 1
            return
        for at, momentum in self.momenta.items():
            if (gradient := (matrix := self.parameters[at]).grad) is not None:
                direction = _orthogonal(gradient.lerp(momentum.lerp_(gradient, 1 - MOMENTUM), MOMENTUM))
                matrix.data.add_(direction, alpha=-0.2 * rate * max(matrix.shape[-2:]) ** 0.5)
                matrix.grad = None  # Adam passes over it.
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()

    def state(self) -> dict[str, Tensor]:
        moments = self.adam.state_dict()["state"].items()
        state = {f"{at}.{key}": value for at, moment in moments for key, value in moment.items()}
        return state | {f"{at}.momentum": momentum for at, momentum in self.momenta.items()}

    def load_state(self, state: dict[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for name, tensor in state.items():
            at, key = name.split(".")
            if key == "momentum":
                self.momenta[int(at)].copy_(tensor)
            else:
                moments.setdefault(int(at), {})[key] = tensor
        self.adam.load_state_dict(self.adam.state_dict() | {"state": moments})

    def snapshot(self) -> Any:
        return [parameter.detach().clone() for parameter in self.parameters], copy.deepcopy(self.state())

    @torch.no_grad()
    def restore(self, snapshot: Any) -> None:
        for parameter, value in zip(self.parameters, snapshot[0], strict=True):
            parameter.copy_(value)
        self.load_state(snapshot[1])


def _orthogonal(matrices: Tensor) -> Tensor:
    """Push every singular value toward 1, by a few Newton-Schulz steps."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return _orthogonal(matrices.mT).mT
    stack = matrices.reshape(-1, *matrices.shape[-2:])
    stack = stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-9)
    for _ in range(4):
        gram = stack @ stack.mT
        stack = torch.baddbmm(stack, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), stack, beta=3.4445)
    return stack.reshape(matrices.shape)
