"""The courier encoders of the platform's `attention` network, which the earnings network builds on."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from waimai.model.market.market import Market
from waimai.policies.dispatch.attention.network import AttentionNetwork
from waimai.policies.dispatch.neural.features import Frame, sides
from waimai.policies.dispatch.neural.loading import plan_network
from waimai.policies.dispatch.neural.pairs import COURIER_FIELDS
from waimai.policies.rl.weights import read_tensors

ENCODER_NAMES = ("sharing_encoder", "withholding_encoder")


class PlatformEncoders:
    """A frozen copy of the two encoders, so that couriers who learned against `attention` can meet any other policy.

    Args:
        weights: The encoders' tensors.
        metadata: Holds `encoder_keys`, with which the network was built, and `frame`, which scales its inputs.
    """

    def __init__(self, weights: dict[str, Tensor], metadata: dict[str, Any]) -> None:
        self.frame = Frame(**metadata["frame"])
        self.network = AttentionNetwork(**metadata["encoder_keys"])
        self.network.load_state_dict(weights, strict=False)

    @torch.no_grad()
    def encode(self, roster: Market) -> Tensor:
        """Return a row for each courier: how the platform would see them if they shared, and then if they withheld."""
        all_couriers = np.arange(len(roster.couriers))
        no_orders = all_couriers[:0]
        inputs = sides(roster, self.frame, all_couriers, no_orders, torch.device("cpu"))
        withholding = inputs.courier.clone()
        withholding[:, COURIER_FIELDS.index("withholds")] = 1
        if_sharing = self.network.sharing_encoder(inputs.courier, inputs.stops)
        if_withholding = self.network.withholding_encoder(withholding, inputs.stops)
        return torch.cat([_normalised(if_sharing), _normalised(if_withholding)], dim=1)


def copy_encoders(platform_weights: Path | None) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the arguments of `PlatformEncoders`. Both are empty unless the weights are those of `attention`."""
    if platform_weights is None:
        return {}, {}
    tensors = read_tensors(platform_weights).tensors
    weights = {name: tensor for name, tensor in tensors.items() if name.startswith(ENCODER_NAMES)}
    if not weights:
        return {}, {}
    spec = plan_network("", None, {}, str(platform_weights))
    if spec.network_class is not AttentionNetwork or not spec.frame:
        return {}, {}
    return weights, {"encoder_keys": spec.keys, "frame": vars(spec.frame)}


def _normalised(encoding: Tensor) -> Tensor:
    return functional.layer_norm(encoding, encoding.shape[1:]) / 2
