"""Building a network from its name, its keys and its weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from waimai.model.config.sections import explain
from waimai.model.errors import WaimaiError, suggest, warn
from waimai.model.storage import file_hash
from waimai.policies.dispatch.neural.actor import scores_tables
from waimai.policies.dispatch.neural.features import Frame
from waimai.policies.dispatch.neural.observations import Observer
from waimai.policies.dispatch.neural.policy import NetworkPolicy
from waimai.policies.plugins import PolicyFactory, anchor, build, find_policy_class, keys_of, source_hash
from waimai.policies.rl.devices import find_device, torch_seed
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.settings import ActingConfig, Algorithm
from waimai.policies.rl.weights import read_tensors

SHIPPED = Path(__file__).parents[1] / "attention" / "weights"
BUILT_IN_NETWORKS = {"attention": "waimai.policies.dispatch.attention.network:AttentionNetwork"}
DEFAULT_WEIGHTS = {"attention": "study"}


@dataclass(frozen=True)
class NetworkSpec:
    """All that is needed to build a network.

    Attributes:
        name: The reference to its class.
        network_class: The class.
        keys: The arguments of its constructor.
        acting: How its outputs become offers.
        frame: How positions were scaled when the weights were trained.
        weights: The weights, or None for fresh ones.
        path: The file that they came from.
        algorithm: The algorithm that trained them.
    """

    name: str
    network_class: Any
    keys: dict[str, Any]
    acting: ActingConfig
    frame: Frame | None = None
    weights: dict[str, torch.Tensor] | None = None
    path: Path | None = None
    algorithm: Algorithm | None = None

    def build(self, device: torch.device, seed: int) -> torch.nn.Module:
        """Build the network on `device`. The `seed` decides fresh weights."""
        with torch_seed(seed):
            network = build(self.network_class, self.keys, "network", "score")
        if not hasattr(network, "price") or not list(network.parameters()):
            raise WaimaiError(
                f"Network {self.name} needs parameters and a price(). `waimai new policy` has a template."
            )
        if self.weights is not None:
            try:
                network.load_state_dict(self.weights)
            except RuntimeError as error:
                first_mismatch = str(error).splitlines()[1].strip()
                raise WaimaiError(
                    f"The weights {self.path} do not fit {self.name}: {first_mismatch[:200]} "
                    "Restore the class and keys that they were trained with, or train again."
                ) from error
        return network.to(device).eval()


def plan_network(name: str, network_class: Any, keys: Mapping[str, Any], weights: str | None) -> NetworkSpec:
    """Work out which network to build, and check its keys.

    Args:
        name: The reference to the class.
        network_class: The class. With None, it and its name are those that the weights were trained for.
        keys: The policy's keys, for the constructor and for `ActingConfig`. They win over those stored with weights.
        weights: As for `find_weights`, or None for fresh ones.
    """
    if not weights and network_class is None:
        raise WaimaiError('policy.name is empty. Name a policy, such as "myopic", or give a network\'s policy.weights.')
    if not weights:
        _refuse_unknown_keys(name, network_class, keys)
        return NetworkSpec(name, network_class, *_split_keys(keys))

    path = find_weights(weights)
    tensors, metadata = read_tensors(path)
    if "network" not in metadata:
        raise WaimaiError(f"{path} holds a trainer's state. Give best.safetensors, latest.safetensors or their folder.")
    if "frame" not in metadata:
        raise WaimaiError(f"{path} holds the weights of {metadata['network']}, not of a network. Give a network's.")
    if network_class is None:
        name = anchor(metadata["network"], path.parent)
        network_class = find_policy_class(name, BUILT_IN_NETWORKS)
    _refuse_unknown_keys(name, network_class, keys)
    network_keys, acting = _split_keys({**metadata["keys"], **metadata["acting"], **keys})
    algorithm = metadata.get("algorithm", "paper")  # The first release had no other.
    return NetworkSpec(name, network_class, network_keys, acting, Frame(**metadata["frame"]), tensors, path, algorithm)


def find_weights(weights: str) -> Path:
    """Return the file of shipped weights by their name, a weights file itself, or the best in a training folder."""
    shipped = sorted(path.stem for path in SHIPPED.glob("*.safetensors"))
    if weights in shipped:
        return SHIPPED / f"{weights}.safetensors"
    path = best_weights_path(weights)
    if not path.is_file():
        raise WaimaiError(
            f"There are no weights at {path}. Give a folder written by `waimai train`, a .safetensors file from one, "
            f"or one of the shipped names: {', '.join(shipped)}."
        )
    return path


def load_learned(name: str, network_class: Any, keys: Mapping[str, Any]) -> PolicyFactory:
    """Load a network as a policy. `network_class` is None where `name` is a training folder or a weights file."""
    keys = dict(keys)
    device = find_device(keys.pop("device", "cpu"))
    default_weights = name if network_class is None else DEFAULT_WEIGHTS.get(name)
    weights = keys.pop("weights", default_weights)
    spec = plan_network(name, network_class, keys, str(weights) if weights else None)
    if not weights:
        warn(
            f"{name} is untrained, so its scores are random. Train it: waimai train SCENARIO --policy {name} --out DIR"
        )
    network = spec.build(device, seed=0)
    observer = Observer(spec.acting, spec.frame, scores_tables(network))
    hashes = {"policy": source_hash(spec.network_class), "weights": file_hash(spec.path) if spec.path else None}
    trained_at = (spec.frame.lon, spec.frame.lat) if spec.frame else None
    return PolicyFactory(lambda: NetworkPolicy(network, observer), hashes, spec.path, trained_at)


def _refuse_unknown_keys(name: str, network_class: Any, keys: Mapping[str, Any]) -> None:
    constructor_keys = keys_of(network_class)
    if constructor_keys is None:
        return
    known = [*constructor_keys, *ActingConfig.model_fields]
    if unknown := sorted(keys.keys() - set(known)):
        hint = suggest(unknown[0], [*known, "weights", "device"])
        raise WaimaiError(f"policy.{unknown[0]}: {name} takes no such key. {hint}")


def _split_keys(keys: Mapping[str, Any]) -> tuple[dict[str, Any], ActingConfig]:
    """The constructor's arguments, and the keys that any network has."""
    network_keys = {key: value for key, value in keys.items() if key not in ActingConfig.model_fields}
    acting_keys = {key: value for key, value in keys.items() if key in ActingConfig.model_fields}
    try:
        return network_keys, ActingConfig.model_validate(acting_keys)
    except ValidationError as error:
        key, problem = explain(error)
        raise WaimaiError(f"policy.{key}: {problem}") from None
