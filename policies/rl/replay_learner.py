"""What is common to networks that are fitted to examples from a replay buffer."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from waimai.policies.rl.buffers import ReplayBuffer
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.weights import merge_groups, select_group


class ReplayLearner:
    """A network with its optimizer and replay buffer, all on one device. A subclass adds examples and takes steps.

    Args:
        network: What is trained. It must be on `device`.
        optimizer: That of its parameters.
        device: Where the updates are computed.
        replay: How many examples are kept.
    """

    def __init__(self, network: nn.Module, optimizer: Optimizer, device: torch.device, replay: int) -> None:
        self.network = network
        self.optimizer = optimizer
        self.device = device
        self.buffer = ReplayBuffer(replay)

    def state_dict(self) -> dict[str, Tensor]:
        """The network, the optimizer's moments and the buffer, for a checkpoint."""
        parts = {
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "buffer": self.buffer.state_dict(),
        }
        return merge_groups(parts)

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Take up what `state_dict` returned."""
        self.network.load_state_dict(select_group(state, "network"))
        self.optimizer.load_state_dict(select_group(state, "optimizer"))
        self.buffer.load_state_dict(select_group(state, "buffer"), self.device)
