"""Trainable Q-functions, as a table or as a neural network.

A Q-function has one output for each thing that it values. The options' outputs come in groups, one for each option,
with an output for each action. A meta-controller's outputs are a single group.

The attribute names of the `nn.Module`s are tensor names in stored files, which `q_values` also reads.
"""

import copy
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from waimai.model.errors import WaimaiError
from waimai.policies.couriers.quests.q_values import Discretizer, Weights
from waimai.policies.couriers.quests.settings import OptionsConfig
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.targets import double_q_value, polyak_update, td_loss
from waimai.policies.rl.weights import merge_groups, select_group

TARGET_TAU = 0.02  # The share of the way that the target network moves to the online one at each update.


class QFunction(ABC):
    """Online Q-values, which are trained, and the target Q-values that follow them."""

    online: nn.Module
    target: nn.Module

    @abstractmethod
    def fit(self, observation: Tensor, outputs: Tensor, targets: Tensor, weights: Tensor, rate_factor: float) -> Tensor:
        """Take one step toward the targets.

        Args:
            observation: [row, feature].
            outputs: [row, group]: the index of each output to train.
            targets: [row, group]: what those outputs should be.
            weights: [row, group]: 1 where the target counts, and 0 where it does not.
            rate_factor: A factor on the learning rate.

        Returns:
            The loss.
        """

    @abstractmethod
    def append_outputs(self, source: slice) -> None:
        """Add outputs at the end, as copies of the outputs in `source`."""

    @torch.no_grad()
    def next_value(self, next_observation: Tensor, next_allowed: Tensor) -> Tensor:
        """Return [row, group]: each group's double Q-learning value of the next state."""
        by_group = (-1, next_allowed.shape[1])
        online_q = self.online(next_observation).unflatten(1, by_group)
        target_q = self.target(next_observation).unflatten(1, by_group)
        return double_q_value(online_q, target_q, next_allowed[:, None])

    @torch.no_grad()
    def action_gap(self, observation: Tensor, allowed: Tensor, action: Tensor) -> Tensor:
        """Return [row, group]: how far the action's value lies below the best allowed one in its group."""
        target_q = self.target(observation).unflatten(1, (-1, allowed.shape[1]))
        best = target_q.masked_fill(~allowed[:, None], -torch.inf).amax(dim=2)
        taken = target_q[torch.arange(len(observation), device=observation.device), :, action]
        return best - taken

    def get_weights(self) -> Weights:
        """Return the weights to act by. They are the target's, which as a running mean are the steadier."""
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.target.state_dict().items()}

    def set_weights(self, weights: Weights) -> None:
        """Start from what `get_weights` returned. Empty weights change nothing."""
        if not weights:
            return
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        try:
            self.online.load_state_dict(tensors)
            self.target.load_state_dict(tensors)
        except RuntimeError:
            raise WaimaiError(f"These weights were trained with [options] {_form_of(weights)}. Set the same.") from None

    def state_dict(self) -> dict[str, Tensor]:
        """Return all that training needs to carry on."""
        return merge_groups({"online": self.online.state_dict(), "target": self.target.state_dict()})

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Take up what `state_dict` returned."""
        self.online.load_state_dict(select_group(state, "online"))
        self.target.load_state_dict(select_group(state, "target"))


def _form_of(weights: Weights) -> str:
    if "table" in weights:
        return 'form = "tabular"'
    return f'form = "dqn" and width = {len(weights["first.bias"])}'


class QTable(nn.Module):
    """Looks observations up in a table that starts at 0."""

    def __init__(self, discretizer: Discretizer, output_count: int) -> None:
        super().__init__()
        self.discretizer = discretizer
        self.table = nn.Parameter(torch.zeros(len(discretizer), output_count), requires_grad=False)

    def rows(self, observation: Tensor) -> Tensor:
        """Return the table's row for each observation."""
        rows = self.discretizer.rows(observation.cpu().numpy())
        return torch.from_numpy(rows).to(observation.device)

    def forward(self, observation: Tensor) -> Tensor:
        return self.table[self.rows(observation)]


class TabularQ(QFunction):
    """A table, which is its own target."""

    online: QTable

    def __init__(
        self, discretizer: Discretizer, output_count: int, settings: OptionsConfig, device: torch.device
    ) -> None:
        self.online = QTable(discretizer, output_count).to(device)
        self.target = self.online
        self.learning_rate = settings.table_rate

    def fit(self, observation: Tensor, outputs: Tensor, targets: Tensor, weights: Tensor, rate_factor: float) -> Tensor:
        """Move each entry a share of the way to the mean of its targets in the batch."""
        table = self.online.table
        flat_table = table.view(-1)
        entries = self.online.rows(observation)[:, None] * table.shape[1] + outputs
        errors = (targets - flat_table[entries]) * weights

        updated_entries, position = entries.unique(return_inverse=True)
        zeros = table.new_zeros(len(updated_entries))
        error_sums = zeros.index_add(0, position.ravel(), errors.ravel())
        counts = zeros.index_add(0, position.ravel(), weights.ravel())
        flat_table[updated_entries] += self.learning_rate * rate_factor * error_sums / counts.clamp(min=1)
        return errors.square().mean()

    def append_outputs(self, source: slice) -> None:
        table = self.online.table
        table.data = torch.cat([table, table[:, source]], dim=1)


class QNetwork(nn.Module):
    """Two hidden layers that all outputs share. The outputs start near 0."""

    def __init__(self, feature_count: int, width: int, output_count: int) -> None:
        super().__init__()
        self.first = nn.Linear(feature_count, width)
        self.second = nn.Linear(width, width)
        self.last = nn.Linear(width, output_count)
        nn.init.zeros_(self.last.bias)
        self.last.weight.data *= 0.1

    def forward(self, observation: Tensor) -> Tensor:
        hidden = self.first(observation).relu()
        hidden = self.second(hidden).relu()
        return self.last(hidden)


class DeepQ(QFunction):
    """A network with a target network."""

    online: QNetwork
    target: QNetwork

    def __init__(self, feature_count: int, output_count: int, settings: OptionsConfig, device: torch.device) -> None:
        self.online = QNetwork(feature_count, settings.width, output_count).to(device)
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.optimizer = Optimizer(self.online.parameters())
        self.learning_rate = settings.rate

    def fit(self, observation: Tensor, outputs: Tensor, targets: Tensor, weights: Tensor, rate_factor: float) -> Tensor:
        loss = td_loss(self.online(observation), outputs, targets, weights=weights)
        self.optimizer.step(loss, self.learning_rate * rate_factor)
        polyak_update(self.online, self.target, TARGET_TAU)
        return loss.detach()

    def append_outputs(self, source: slice) -> None:
        """The optimizer starts afresh, because its moments have the old shape."""
        for layer in (self.online.last, self.target.last):
            layer.weight = _with_rows_repeated(layer.weight, source)
            layer.bias = _with_rows_repeated(layer.bias, source)
        self.optimizer = Optimizer(self.online.parameters())

    def state_dict(self) -> dict[str, Tensor]:
        return super().state_dict() | merge_groups({"moments": self.optimizer.state_dict()})

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        super().load_state_dict(state)
        self.optimizer.load_state_dict(select_group(state, "moments"))


def _with_rows_repeated(parameter: Tensor, rows: slice) -> nn.Parameter:
    longer = torch.cat([parameter, parameter[rows]]).detach()
    return nn.Parameter(longer, parameter.requires_grad)
