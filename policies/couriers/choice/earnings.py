"""The network that predicts what each alternative would earn a courier, and its inputs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from waimai.model.core.fleet import Choice
from waimai.policies.couriers.choice.context import DECILES, ChoiceContext
from waimai.policies.dispatch.attention.network import Inputs, Mlp

PRIVATE_FEATURES = ("x", "y", "speed", "capacity", "reservation", "shift_start", "shift")
FOURIER_FEATURES = ("x", "y", "speed", "capacity")  # These are also given as sines and cosines.
ADAPTER_RANK = 4
WIDTH = 64
MIN_DEVIATION = 0.01


class CourierFeatures(NamedTuple):
    """The network's input, with a row for each courier.

    Attributes:
        private: The `PRIVATE_FEATURES`.
        decile: Of the reservation value.
        encoded: The output of the platform's courier encoders, if there are any.
    """

    private: Tensor
    decile: Tensor
    encoded: Tensor | None = None


class EarningsNetwork(nn.Module):
    """Predicts a normal distribution of earnings for each courier and alternative, in units of `earnings_unit`.

    An encoding of the courier is shared by the whole fleet. To it is added a low-rank adapter of the private features,
    of which each decile has its own. The attributes' names are tensor names in stored files.

    Args:
        encoded_width: The width of the platform's encoding. With 0 the network has an encoder of its own.
    """

    def __init__(self, encoded_width: int) -> None:
        super().__init__()
        width = encoded_width or WIDTH
        self.inputs = Inputs(PRIVATE_FEATURES, lambda name: name in FOURIER_FEATURES, waves=8, shortest=0.4)
        self.encoder = nn.Identity() if encoded_width else Mlp(self.inputs.size, WIDTH, gated=True)
        self.down = nn.Parameter(torch.randn(DECILES, len(PRIVATE_FEATURES), ADAPTER_RANK) / 2)
        self.up = nn.Parameter(torch.zeros(DECILES, ADAPTER_RANK, width))
        self.head = nn.Sequential(Mlp(width, WIDTH), nn.Linear(WIDTH, 2 * len(Choice)))
        nn.init.zeros_(self.head[1].get_parameter("weight"))

    @property
    def output_bias(self) -> Tensor:
        """The last layer's bias, to be changed in place: three entries for the means, then three for the deviations."""
        return self.head[1].get_parameter("bias").data

    def forward(self, features: CourierFeatures) -> tuple[Tensor, Tensor]:
        """Return the means and the standard deviations, each as [courier, alternative]."""
        shared = features.encoded
        if shared is None:
            shared = self.encoder(self.inputs(features.private))
        adapted = torch.einsum("cf,cfr,crw->cw", features.private, self.down[features.decile], self.up[features.decile])
        mean, raw_deviation = self.head(adapted + shared).chunk(2, dim=1)
        return mean, functional.softplus(raw_deviation) + MIN_DEVIATION

    def reset_adapter(self, decile: int, rng: np.random.Generator) -> None:
        """Put one decile's adapter back to an untrained state, in which it adds nothing."""
        self.down.data[decile] = torch.tensor(rng.standard_normal((len(PRIVATE_FEATURES), ADAPTER_RANK)) / 2)
        self.up.data[decile] = 0


def private_features(context: ChoiceContext) -> Tensor:
    """Return [courier, one of `PRIVATE_FEATURES`], scaled to about ±1."""
    roster = context.roster
    couriers = roster.couriers
    lowest, highest = roster.prior.reservation
    columns = (
        couriers.x_km / roster.radius_km,
        couriers.y_km / roster.radius_km,
        5 * (couriers.speed - 1),
        couriers.capacity / roster.prior.capacity[1],
        (2 * context.reservation - lowest - highest) / max(highest - lowest, 0.1),
        context.shift_start_min / roster.horizon_min,
        context.shift_min / roster.horizon_min,
    )
    return torch.tensor(np.column_stack(columns), dtype=torch.float32)


def earnings_unit(context: ChoiceContext) -> float:
    """Return the money that the network's 1 stands for: the whole run at the reference wage."""
    return context.roster.prior.reference_wage * context.roster.horizon_min


def gaussian_nll(error: Tensor, deviation: Tensor) -> Tensor:
    """Return the negative log-likelihood of each error under a normal distribution, less a constant."""
    return deviation.log() + (error / deviation).square() / 2
