"""Finding a pricing network's class and weights."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.storage import file_hash
from waimai.policies.dispatch.pricing.curves import NETWORK
from waimai.policies.dispatch.pricing.features import FEATURES
from waimai.policies.dispatch.pricing.formulas import OUTPUTS
from waimai.policies.dispatch.pricing.network import PricingNetwork
from waimai.policies.plugins import anchor, find_class, source_hash
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.weights import read_tensors, select_group

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.safetensors")
VALUE_WEIGHTS = {name: Path(__file__).parents[1] / f"value/weights/{name}.safetensors" for name in ("futian", "study")}
"""The shipped weights of the policy `value`, by name. Each has a pricing network too."""
UNTRAINED = "untrained"
CLASS_KEY = "pricer_network"
"""In a weights file's metadata, the reference to a user's class, relative to that file."""


class LoadedNetwork(NamedTuple):
    """A pricing network on the CPU.

    Attributes:
        network: The network, with its weights.
        reference: That of its class, or None for `PricingNetwork`.
        hashes: Those of its files, by their names in a result.
    """

    network: nn.Module
    reference: str | None
    hashes: dict[str, str | None]


def load_network(weights: str | Path | None = None, reference: str | None = None, seed: int = 0) -> LoadedNetwork:
    """Build a pricing network, and give it its weights.

    Args:
        weights: A training folder or a file that has the group "pricing/", a name in `VALUE_WEIGHTS`, or `UNTRAINED`.
            None is the shipped file.
        reference: A user's class. By default it is the one that the weights name, or else `PricingNetwork`.
        seed: Decides untrained weights.
    """
    if weights == UNTRAINED:
        return _build(reference, seed)
    if reference and not weights:
        raise WaimaiError(
            f"The shipped weights are not for {reference}. Train it, and give its folder as policy.pricer_weights."
        )
    path = VALUE_WEIGHTS.get(str(weights)) or best_weights_path(weights or SHIPPED_WEIGHTS)
    if not path.is_file():
        raise WaimaiError(
            f"policy.pricer_weights: there are no weights at {path}. Give a folder written by `waimai train`, "
            f'a .safetensors file from one, the shipped "futian" or "study", or "{UNTRAINED}".'
        )
    tensors, metadata = read_tensors(path)
    state = select_group(tensors, NETWORK)
    if not state:
        raise WaimaiError(f"{path} holds no pricing network. Give a training of value, or of the pricer learned.")
    if reference is None and CLASS_KEY in metadata:
        reference = anchor(metadata[CLASS_KEY], path.parent)
    loaded = _build(reference, seed)
    try:
        loaded.network.load_state_dict(state)
    except RuntimeError as error:
        name = type(loaded.network).__name__
        raise WaimaiError(
            f"{path} does not fit {name}. Name the class that it was trained for, or train anew."
        ) from error
    return loaded._replace(hashes=loaded.hashes | {"pricer_weights": file_hash(path)})


def _build(reference: str | None, seed: int) -> LoadedNetwork:
    if reference is None:
        with torch_seed(seed):
            return LoadedNetwork(PricingNetwork(), None, {})
    network_class = find_class(reference, "pricing network", {})
    if not issubclass(network_class, nn.Module):
        raise WaimaiError(f"policy.pricer_network: {reference} must be a subclass of torch.nn.Module.")
    with torch_seed(seed), plugin_error(f"Pricing network {network_class.__name__}"):
        network = network_class(len(FEATURES), OUTPUTS)
        shape = tuple(network.eval()(torch.zeros(2, len(FEATURES))).shape)
    if shape != (2, OUTPUTS):
        raise WaimaiError(f"{network_class.__name__} returned the shape {shape} for 2 jobs. Return (2, {OUTPUTS}).")
    return LoadedNetwork(network.train(), reference, {CLASS_KEY: source_hash(network_class)})
