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
from waimai.policies.dispatch.neural.features import Frame
from waimai.policies.dispatch.neural.policy import Actor, Learned
from waimai.policies.plugins import anchor, build, keys_of, source_hash
from waimai.policies.registry import PolicyFactory, find_policy
from waimai.policies.rl.devices import find_device
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.settings import ActingConfig
from waimai.policies.rl.weights import read_tensors

SHIPPED = Path(__file__).parents[1] / "attention" / "weights"


@dataclass(frozen=True)
class Blueprint:
    """A network's class and constructor keys, how it acts, and the weights that it starts from, if any."""

    name: str
    network_class: Any
    keys: dict[str, Any]
    acting: ActingConfig
    frame: Frame | None
    weights: dict[str, torch.Tensor] | None
    path: Path | None

    def actor(self, device: torch.device, seed: int) -> Actor:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = build(self.network_class, self.keys, "network", "score")
        if not hasattr(network, "price") or not list(network.parameters()):
            raise WaimaiError(
                f"Network {self.name} needs parameters and a price(). `waimai new policy` has a template."
            )
        if self.weights is not None:
            try:
                network.load_state_dict(self.weights)
            except RuntimeError as error:
                raise WaimaiError(
                    f"The weights {self.path} do not fit {self.name}: {str(error).splitlines()[1].strip()[:200]} "
                    "Restore the class and keys that they were trained with, or train again."
                ) from error
        return Actor(network.to(device).eval(), self.acting, self.frame)


def plan_network(name: str, found: Any, keys: Mapping[str, Any], weights: str | None) -> Blueprint:
    """`found` is the class, or None to take it from the weights. The caller's keys win over the stored ones."""
    path = find_weights(weights) if weights else None
    tensors, metadata = read_tensors(path) if path else (None, {})
    if path and "network" not in metadata:
        raise WaimaiError(f"{path} holds a trainer's state. Give best.safetensors, latest.safetensors or their folder.")
    if found is None and path:
        found = find_policy(name := anchor(metadata["network"], path.parent))
    if (known := keys_of(found)) is not None:
        for key in sorted(keys.keys() - {*known, *ActingConfig.model_fields}):
            hint = suggest(key, [*known, *ActingConfig.model_fields, "weights", "device"])
            raise WaimaiError(f"policy.{key}: {name} takes no such key. {hint}")
    keys = metadata.get("keys", {}) | metadata.get("acting", {}) | dict(keys)
    try:
        acting = ActingConfig.model_validate({key: keys.pop(key) for key in ActingConfig.model_fields if key in keys})
    except ValidationError as error:
        raise WaimaiError("policy.{}: {}".format(*explain(error))) from None
    return Blueprint(name, found, keys, acting, Frame(**metadata["frame"]) if path else None, tensors, path)


def find_weights(weights: str) -> Path:
    """Shipped weights by name, a weights file, or the best in a training folder."""
    shipped = sorted(path.stem for path in SHIPPED.glob("*.safetensors"))
    if weights in shipped:
        return SHIPPED / f"{weights}.safetensors"
    if not (path := best_weights_path(weights)).is_file():
        raise WaimaiError(
            f"There are no weights at {path}. Give a folder written by `waimai train`, a .safetensors file from one, "
            f"or one of the shipped names: {', '.join(shipped)}."
        )
    return path


def load_learned(name: str, found: Any, keys: Mapping[str, Any]) -> PolicyFactory:
    """`found` is None where `name` is a training folder."""
    keys = dict(keys)
    device = find_device(keys.pop("device", "cpu"))
    weights = keys.pop("weights", name if found is None else "study" if name == "attention" else None)
    blueprint = plan_network(name, found, keys, weights and str(weights))
    if not weights:
        warn(
            f"{name} is untrained, so its scores are random. Train it: waimai train SCENARIO --policy {name} --out DIR"
        )
    actor = blueprint.actor(device, seed=0)
    hashes = {
        "policy": source_hash(blueprint.network_class),
        "weights": file_hash(blueprint.path) if blueprint.path else None,
    }
    return PolicyFactory(
        lambda: Learned(actor), hashes, blueprint.path, (actor.frame.lon, actor.frame.lat) if actor.frame else None
    )
