"""The two forms of values, and the updates of options and of choosers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from waimai.model.errors import WaimaiError
from waimai.policies.couriers.quests.settings import OptionsConfig
from waimai.policies.couriers.quests.values import Cells, Weights
from waimai.policies.dispatch.neural.updates import follow
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.weights import group_of, joined

TARGET_STEP = 0.02


class Values(ABC):
    """Values in columns, each of which is an action of an option or a choice of a chooser."""

    online: nn.Module
    target: nn.Module
    stepper: Optimizer | None = None

    @abstractmethod
    def fit(self, seen: Tensor, column: Tensor, wanted: Tensor, weight: Tensor, pace: float) -> Tensor:
        """Move some columns of each row. `pace` is a factor on the rate. Returns the loss."""

    @abstractmethod
    def append(self, source: slice) -> None:
        """New columns, as copies of these."""

    def arrays(self) -> Weights:
        """The target's, which as a running mean of the online ones are the steadier to act by."""
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.target.state_dict().items()}

    def load(self, weights: Weights) -> None:
        try:
            for part in (self.online, self.target) if weights else ():
                part.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        except RuntimeError:
            own = 'form = "tabular"' if "table" in weights else f'form = "dqn" and width = {len(weights["first.bias"])}'
            raise WaimaiError(f"These weights were trained with [options] {own}. Set the same.") from None

    def state(self) -> dict[str, Tensor]:
        moments = self.stepper.state() if self.stepper else {}
        return joined({"online": self.online.state_dict(), "target": self.target.state_dict(), "moments": moments})

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.online.load_state_dict(group_of(tensors, "online"))
        self.target.load_state_dict(group_of(tensors, "target"))
        if self.stepper:
            self.stepper.load_state(group_of(tensors, "moments"))

    @torch.no_grad()
    def later(self, after: Tensor, allowed: Tensor) -> Tensor:
        """[row, group]: the online values pick each group's best `allowed` column, and the target's value it."""
        own, held = (part(after).unflatten(1, (-1, allowed.shape[1])) for part in (self.online, self.target))
        best = own.masked_fill(~allowed[:, None], -torch.inf).argmax(dim=2, keepdim=True)
        return held.gather(2, best)[:, :, 0] * allowed.any(dim=1, keepdim=True)

    @torch.no_grad()
    def shortfall(self, seen: Tensor, choices: Tensor, taken: Tensor) -> Tensor:
        """[row, group]: how far the `taken` column lies below its group's best.

        A share of it is taken off each target (Bellemare and others, 2016). The best choice stays the best, and stands
        out more: putting an offer off for a round loses so little that noise would otherwise hide it.
        """
        held = self.target(seen).unflatten(1, (-1, choices.shape[1]))
        return held.masked_fill(~choices[:, None], -torch.inf).amax(dim=2) - held[torch.arange(len(seen)), :, taken]


class _Table(nn.Module):
    def __init__(self, cells: Cells, outputs: int) -> None:
        super().__init__()
        self.cells, self.table = cells, nn.Parameter(torch.zeros(len(cells), outputs), requires_grad=False)

    def rows(self, seen: Tensor) -> Tensor:
        return torch.from_numpy(self.cells.of(seen.cpu().numpy())).to(seen.device)

    def forward(self, seen: Tensor) -> Tensor:
        return self.table[self.rows(seen)]


class Tabular(Values):
    online: _Table

    def __init__(self, cells: Cells, outputs: int, settings: OptionsConfig, device: torch.device) -> None:
        self.online = self.target = _Table(cells, outputs).to(device)
        self.rate = settings.table_rate

    def fit(self, seen: Tensor, column: Tensor, wanted: Tensor, weight: Tensor, pace: float) -> Tensor:
        """Each entry goes `rate` of the way to the mean of its targets."""
        table = self.online.table
        place = self.online.rows(seen)[:, None] * table.shape[1] + column
        error = (wanted - table.view(-1)[place]) * weight
        touched, which = place.unique(return_inverse=True)
        total, count = (table.new_zeros(len(touched)).index_add(0, which.ravel(), x.ravel()) for x in (error, weight))
        table.view(-1)[touched] += self.rate * pace * total / count.clamp(min=1)
        return error.square().mean()

    def append(self, source: slice) -> None:
        self.online.table.data = torch.cat([self.online.table, self.online.table[:, source]], dim=1)


class _Network(nn.Module):
    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second, self.last = (
            nn.Linear(inputs, width),
            nn.Linear(width, width),
            nn.Linear(width, outputs),
        )
        nn.init.zeros_(self.last.bias)
        self.last.weight.data *= 0.1

    def forward(self, seen: Tensor) -> Tensor:
        return self.last(self.second(self.first(seen).relu()).relu())


class Deep(Values):
    """All columns share the hidden layers."""

    online: _Network
    target: _Network
    stepper: Optimizer

    def __init__(self, inputs: int, outputs: int, settings: OptionsConfig, device: torch.device) -> None:
        self.online, self.rate = _Network(inputs, settings.width, outputs).to(device), settings.rate
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.stepper = Optimizer(self.online.parameters())

    def fit(self, seen: Tensor, column: Tensor, wanted: Tensor, weight: Tensor, pace: float) -> Tensor:
        loss = (functional.mse_loss(self.online(seen).gather(1, column), wanted, reduction="none") * weight).mean()
        self.stepper.step(loss, self.rate * pace)
        follow(self.target, self.online, TARGET_STEP)
        return loss.detach()

    def append(self, source: slice) -> None:
        for network in (self.online, self.target):
            for name, old in list(network.last.named_parameters()):
                setattr(network.last, name, nn.Parameter(torch.cat([old, old[source]]).detach(), old.requires_grad))
        self.stepper = Optimizer(self.online.parameters())


def semi_markov_target(reward: Tensor, rounds: Tensor, later: Tensor, discount: float) -> Tensor:
    """For a choice that lasted so many `rounds`, with its `reward` in the last of them."""
    return discount ** (rounds - 1) * reward + discount**rounds * later


def update_options(
    values: Values, batch: Sequence[Tensor], met_by: Tensor, settings: OptionsConfig, pace: float
) -> Tensor:
    """Every option learns from each step of the `batch`, whichever was being followed."""
    seen, choices, action, rounds, happened, dead, after, allowed = batch
    met, dead, rounds = happened.float() @ met_by > 0, dead[:, None], rounds[:, None]
    reward, over = met.float() - settings.dead_end * dead, met | dead
    later = values.later(after, allowed) * torch.where(met, settings.carry, 1.0)
    wanted = semi_markov_target(reward, rounds, later, settings.discount)
    column = action[:, None] + allowed.shape[1] * torch.arange(met.shape[1], device=met.device)
    known = over | allowed.any(dim=1, keepdim=True)  # A shift's end says nothing of an option that was under way.
    wanted -= settings.step_cost * rounds + settings.gap * values.shortfall(seen, choices, action)
    return values.fit(seen, column, wanted, known.float(), pace)


def update_choosers(values: Values, batch: Sequence[Tensor], settings: OptionsConfig, pace: float) -> Tensor:
    seen, choices, choice, rounds, reward, after, allowed = batch
    wanted = semi_markov_target(reward[:, None], rounds[:, None], values.later(after, allowed), settings.discount)
    wanted -= settings.gap * values.shortfall(seen, choices, choice)
    return values.fit(seen, choice[:, None], wanted, torch.ones_like(wanted), pace)
