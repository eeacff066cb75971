"""The network that gives a place's terminal value, and the file that holds its weights."""

from pathlib import Path

from torch import Tensor, nn

from waimai.model.errors import WaimaiError
from waimai.policies.dispatch.planning.terminal import COEFFICIENTS
from waimai.policies.dispatch.value_planner.features import FEATURES
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.weights import read_tensors

NAME = "value-planner"
SHIPPED = Path(__file__).with_name("weights.safetensors")
WIDTH = 48
OUTPUT_SCALE = 10.0  # What a 1 from the last layer stands for, in the planner's unit.


class TerminalValueNetwork(nn.Module):
    """From a place's features to its coefficients, in the planner's unit. Untrained, they are all 0.

    Args:
        seed: Decides the starting weights.
    """

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        with torch_seed(seed):
            self.hidden = nn.Sequential(nn.Linear(FEATURES, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
            self.last = nn.Linear(WIDTH, COEFFICIENTS)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, features: Tensor) -> Tensor:
        """The features are on the last axis, and so are the coefficients."""
        return OUTPUT_SCALE * self.last(self.hidden(features))


def locate(weights: str | Path | None) -> Path:
    """The file that the key `weights` names: the shipped one by default, or a training folder's best."""
    if weights is None or weights == NAME:
        return SHIPPED
    return best_weights_path(weights)


def load_network(path: Path) -> TerminalValueNetwork:
    """Read a weights file, and check that it is one of `value-planner`'s."""
    tensors, metadata = read_tensors(path)
    if metadata.get("network") != NAME:
        raise WaimaiError(f"{path} holds another network's weights, not {NAME}'s. Name its folder as the policy.")
    network = TerminalValueNetwork()
    expected_shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    if {name: tensor.shape for name, tensor in tensors.items()} != expected_shapes:
        raise WaimaiError(f"The weights in {path} do not fit {NAME}. Train it again.")
    network.load_state_dict(tensors)
    return network
