"""The optimizer behind every gradient step."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

MAX_GRAD_NORM = 10.0

MUON_MOMENTUM = 0.95
MUON_SCALE = 0.2  # Brings Muon's step to about the size of Adam's.
MUON_MIN_SIDE = 8  # A layer with fewer inputs or outputs is left to Adam.
NEWTON_SCHULZ_STEPS = 4


class Snapshot(NamedTuple):
    """Copies of an optimizer's parameters and state, with which steps can be undone."""

    parameters: list[Tensor]
    state: dict[str, Tensor]


class Optimizer:
    """Adam, with gradient clipping. A step whose gradient is not finite is skipped and counted.

    Args:
        parameters: What is trained.
        max_grad_norm: Gradients are clipped to this norm. With None they are neither clipped nor checked.
        fused: Use torch's fused Adam, which is quicker and rounds differently.
        muon: Step weight matrices by Muon (Jordan et al., 2024) in place of Adam. `torch.optim.Muon` is newer than the
            oldest torch that waimai supports, and refuses stacks of matrices.

    Attributes:
        skipped: The steps that were skipped.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        *,
        max_grad_norm: float | None = MAX_GRAD_NORM,
        fused: bool = True,
        muon: bool = False,
    ) -> None:
        self.parameters = list(parameters)
        self.max_grad_norm = max_grad_norm
        # None leaves the choice of implementation to torch; False would force its slowest.
        self.adam = torch.optim.Adam(self.parameters, fused=fused or None)
        self.muon_momenta = {
            index: torch.zeros_like(parameter)
            for index, parameter in enumerate(self.parameters)
            if muon and _suits_muon(parameter)
        }
        self.skipped = 0

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step down the gradient of `loss`."""
        for parameter in self.parameters:  # `zero_grad` does the same, within wrappers that take far longer.
            parameter.grad = None
        loss.backward()
        if self.max_grad_norm is not None:
            norm = nn.utils.clip_grad_norm_(self.parameters, self.max_grad_norm, foreach=True)
            if not norm.isfinite():
                self.skipped += 1
                return
        for index, momentum in self.muon_momenta.items():
            _muon_step(self.parameters[index], momentum, learning_rate)
        self.adam.param_groups[0]["lr"] = learning_rate
        self.adam.step()

    def state_dict(self) -> dict[str, Tensor]:
        """Return the moments, for a checkpoint. Each is named by its parameter's index, as in "0.exp_avg"."""
        momenta = {f"{index}.momentum": momentum for index, momentum in self.muon_momenta.items()}
        return get_moments(self.adam) | momenta

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Take up the moments of `state_dict`."""
        adam_moments = dict(state)
        for index, momentum in self.muon_momenta.items():
            momentum.copy_(adam_moments.pop(f"{index}.momentum"))
        set_moments(self.adam, adam_moments)

    def snapshot(self) -> Snapshot:
        """Copy the parameters and the moments, for `restore`."""
        parameters = [parameter.detach().clone() for parameter in self.parameters]
        return Snapshot(parameters, {name: moment.clone() for name, moment in self.state_dict().items()})

    @torch.no_grad()
    def restore(self, snapshot: Snapshot) -> None:
        """Undo the steps since `snapshot` was taken."""
        for parameter, value in zip(self.parameters, snapshot.parameters, strict=True):
            parameter.copy_(value)
        self.load_state_dict(snapshot.state)


def get_moments(optimizer: torch.optim.Optimizer, separator: str = ".") -> dict[str, Tensor]:
    """Return a torch optimizer's state as flat tensors, each named by its parameter's index, `separator` and key."""
    flat = {}
    for index, moments in optimizer.state_dict()["state"].items():
        for key, tensor in moments.items():
            flat[f"{index}{separator}{key}"] = tensor
    return flat


def set_moments(optimizer: torch.optim.Optimizer, flat: Mapping[str, Tensor], separator: str = ".") -> None:
    """Give a torch optimizer the state that `get_moments` returned."""
    by_parameter: dict[int, dict[str, Tensor]] = {}
    for name, tensor in flat.items():
        index, key = name.split(separator)
        by_parameter.setdefault(int(index), {})[key] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": by_parameter})


def _suits_muon(parameter: Tensor) -> bool:
    """Whether it is a matrix, or a stack of matrices, with no short side."""
    return parameter.ndim in (2, 3) and min(parameter.shape[-2:]) >= MUON_MIN_SIDE


def _muon_step(matrix: nn.Parameter, momentum: Tensor, learning_rate: float) -> None:
    gradient = matrix.grad
    if gradient is None:
        return
    momentum.lerp_(gradient, 1 - MUON_MOMENTUM)
    nesterov_gradient = gradient.lerp(momentum, MUON_MOMENTUM)
    step_size = MUON_SCALE * learning_rate * max(matrix.shape[-2:]) ** 0.5
    matrix.data.add_(_orthogonalize(nesterov_gradient), alpha=-step_size)
    matrix.grad = None  # So that Adam passes over it.


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Push every singular value toward 1, by a few Newton-Schulz steps."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return _orthogonalize(matrices.mT).mT
    stack = matrices.reshape(-1, *matrices.shape[-2:])
    stack = stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-9)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = stack @ stack.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        stack = torch.baddbmm(stack, polynomial, stack, beta=3.4445)
    return stack.reshape(matrices.shape)
