"""The `learned` acceptance: couriers answer by the softmax of a network's Q-values for refusing and accepting."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from waimai.model.arrays import Floats
from waimai.model.behaviour.acceptance import Proposals
from waimai.model.errors import WaimaiError
from waimai.policies.couriers.settings import AcceptanceConfig
from waimai.policies.dispatch.attention.network import Mlp
from waimai.policies.dispatch.neural.features import MINUTES
from waimai.policies.rl.devices import torch_seed, torch_threads
from waimai.policies.rl.weights import read_tensors, write_tensors

FEATURE_COUNT = 14
SURPLUS_FEATURE = 0
WIDTH = 64
ACCEPT = 1  # The network's output for accepting. Output 0 is for refusing.
UNIT_KM = 5.0
HORIZON_UNIT_MIN = 6 * MINUTES


class LearnedAcceptance:
    """The acceptance model that all couriers share. Its Q-values are in minutes at the reference wage.

    Args:
        temperature: Of the softmax, in the same unit.
        seed: For the network's starting weights.
    """

    def __init__(self, temperature: float, seed: int = 0) -> None:
        self.temperature = temperature
        with torch_seed(seed):
            self.network = nn.Sequential(Mlp(FEATURE_COUNT, WIDTH), nn.Linear(WIDTH, 2))

    @classmethod
    def load(cls, settings: AcceptanceConfig) -> Self:
        """Read the file that `settings.weights` names."""
        tensors, metadata = read_tensors(Path(str(settings.weights)))
        if not metadata.get("answers"):
            raise WaimaiError(f"answers.weights: {settings.weights} holds no answers. Give an answers.safetensors.")
        acceptance = cls(settings.temperature)
        acceptance.network.load_state_dict(tensors)
        return acceptance

    def save(self, path: Path) -> None:
        """Write a file that `load` reads."""
        write_tensors(path, self.network.state_dict(), {"answers": True})

    def chance(self, proposals: Proposals) -> Floats:
        """Return the probability that each offer is accepted."""
        return self.chance_from_features(offer_features(proposals))

    @torch.no_grad()
    def chance_from_features(self, features: Tensor) -> Floats:
        """As `chance`, for a caller who has the `offer_features` already."""
        with torch_threads(1):
            q_values = self.network(features)
        probabilities = (q_values / self.temperature).softmax(dim=1)
        return probabilities[:, ACCEPT].numpy()


def offer_features(proposals: Proposals) -> Tensor:
    """Return [offer, feature], scaled to about ±1. The first is the surplus, in minutes at the reference wage."""
    surplus = np.maximum(proposals.work_min, 1e-3) * (proposals.wage - proposals.reservation)
    columns = (
        surplus,
        5 * (proposals.wage.clip(0, 2) - 1),
        5 * (proposals.reservation - 1),
        5 * (proposals.speed - 1),
        proposals.load / 2,
        proposals.work_min / MINUTES,
        proposals.pickup_min / MINUTES,
        proposals.route_left_min / MINUTES,
        proposals.horizon_left_min.clip(0, HORIZON_UNIT_MIN) / HORIZON_UNIT_MIN,
        proposals.x_km / UNIT_KM,
        proposals.y_km / UNIT_KM,
        proposals.dropoff_x_km / UNIT_KM,
        proposals.dropoff_y_km / UNIT_KM,
        proposals.direct_km / UNIT_KM,
    )
    return torch.tensor(np.column_stack(columns), dtype=torch.float32)
