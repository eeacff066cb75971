"""From a scenario's keys to the policy `value`, with its networks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from waimai.model.arrays import Ints
from waimai.model.errors import WaimaiError, suggest
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.explanation import Explanation
from waimai.model.market.market import Market
from waimai.model.market.protocols import Pricer
from waimai.model.storage import file_hash
from waimai.policies.dispatch.pairing import find_pricer
from waimai.policies.dispatch.pricing import loading as pricing
from waimai.policies.dispatch.pricing.curves import NETWORK as PRICING_NETWORK
from waimai.policies.dispatch.pricing.pricer import Learned
from waimai.policies.dispatch.value.actor import CpuActor
from waimai.policies.dispatch.value.courier_values import COURIER_FEATURES, COURIER_NETWORK
from waimai.policies.dispatch.value.explanation import explain_round
from waimai.policies.dispatch.value.network import ValueNetwork
from waimai.policies.dispatch.value.order_values import ORDER_FEATURES, ORDER_NETWORK
from waimai.policies.dispatch.value.policy import Round, ValueDispatcher
from waimai.policies.dispatch.value.settings import ValueSettings
from waimai.policies.plugins import PolicyFactory, build, checked_keys, keys_of, source_hash
from waimai.policies.rl.actors import Networks
from waimai.policies.rl.devices import CPU, torch_seed
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.queries import answer_alone
from waimai.policies.rl.weights import read_tensors, select_group

NAME = "value"
SHIPPED = pricing.VALUE_WEIGHTS


class ValueParts(NamedTuple):
    """A policy's keys, divided between it and its pricer.

    Attributes:
        settings: Its own.
        pricer_class: The pricer, or None for the pricing network.
        pricer_keys: That pricer's.
    """

    settings: ValueSettings
    pricer_class: Any
    pricer_keys: dict[str, Any]

    def make_pricer(self) -> Pricer | None:
        return self.pricer_class and build(self.pricer_class, self.pricer_keys, "pricer", "price")


class Trained(NamedTuple):
    """One set of weights.

    Attributes:
        settings: The policy's keys, with the `lateness` that the weights are to run with.
        networks: The three networks.
        pricing_class: The reference to the pricing network's class, if that is a user's.
    """

    settings: ValueSettings
    networks: Networks
    pricing_class: str | None


class ValuePolicy:
    """`value` in an ordinary run, where its networks answer in this process.

    Args:
        pricer: What sets the prices, or None for the pricing network.
        usual: The weights to use.
        under_study_rules: Those to use where `rules.route` is "pickup-first". Those rules fix every route, which
            makes a courier's value quite another thing.
    """

    _actor: CpuActor

    def __init__(self, pricer: Pricer | None, usual: Trained, under_study_rules: Trained) -> None:
        self._pricer = pricer
        self._usual = usual
        self._under_study_rules = under_study_rules
        self._dispatcher: ValueDispatcher | None = None
        self._watched_round: Round | None = None

    def reset(self) -> None:
        """Forget the last run."""
        self._dispatcher = None

    def dispatch(self, market: Market) -> list[Offer | Move]:
        """This round's offers and moves."""
        if not len(market.couriers):
            return []
        if self._dispatcher is None:
            trained = self._under_study_rules if market.rules.route == "pickup-first" else self._usual
            self._dispatcher = ValueDispatcher(trained.settings, self._pricer, market)
            self._actor = CpuActor(trained.networks, CPU)
        decided = answer_alone(self._dispatcher.decide(market), self._actor)
        self._watched_round = decided if market.watched else None
        return decided.decisions(market)

    def explain(self, market: Market, nodes: Ints) -> Explanation:
        """The parts of the last round's scores, and what a free courier is worth at each of the nodes."""
        if not (self._dispatcher and self._watched_round and len(market.couriers)):
            return Explanation()
        return answer_alone(explain_round(self._dispatcher, market, self._watched_round, nodes), self._actor)


def load_value(_: Any, keys: Mapping[str, Any]) -> PolicyFactory:
    """The registry's loader."""
    parts = split_keys(keys)
    settings = parts.settings
    hashes: dict[str, str | None] = {}
    if "training" in settings.without:
        if settings.weights:
            raise WaimaiError(
                'policy.weights names trained networks, but policy.without has "training". Leave one out.'
            )
        usual = under_study_rules = load_trained(None, settings)
    elif settings.weights:
        usual = under_study_rules = load_trained(settings.weights, settings)
        hashes["weights"] = file_hash(locate(settings.weights))
    else:
        usual = load_trained("futian", settings)
        under_study_rules = load_trained("study", settings)
        hashes = {f"weights.{name}": file_hash(path) for name, path in SHIPPED.items()}

    if parts.pricer_class:
        hashes["pricer"] = source_hash(parts.pricer_class)
    if "weights" in parts.pricer_keys:
        parts.make_pricer()  # It reports a faulty file, before that is hashed.
        hashes["pricer_weights"] = file_hash(Path(parts.pricer_keys["weights"]))
    if settings.pricer_weights:
        hashes |= pricing.load_network(settings.pricer_weights).hashes
    return PolicyFactory(lambda: ValuePolicy(parts.make_pricer(), usual, under_study_rules), hashes)


def split_keys(keys: Mapping[str, Any]) -> ValueParts:
    """Check a policy's keys. As with a matcher, `price` alone asks for the pricer `flat`."""
    own_keys = dict(keys)
    pricer_class = find_pricer(ValueSettings, keys) if {"pricer", "price"} & keys.keys() else Learned
    if pricer_class is Learned:
        return ValueParts(_checked(own_keys), None, {})

    known_keys = keys_of(pricer_class) or []
    pricer_keys = {key: own_keys.pop(key) for key in known_keys if key in own_keys and key != "weights"}
    if "weights" in known_keys and "pricer_weights" in own_keys:
        pricer_keys["weights"] = str(best_weights_path(own_keys.pop("pricer_weights")))
    for key in own_keys.keys() & {"least_price", "pricer_weights"}:
        raise WaimaiError(f"policy.{key} is for the pricer learned, not {pricer_class.__name__}. Leave it out.")
    return ValueParts(_checked(own_keys), pricer_class, pricer_keys)


def load_trained(weights: str | Path | None, settings: ValueSettings, seed: int = 0) -> Trained:
    """Build the three networks on the CPU, and give them their weights.

    Args:
        weights: As the key `weights`, but None leaves them untrained.
        settings: The policy's keys, which may leave a value network untrained or name other weights for pricing.
        seed: Decides untrained weights.
    """
    path = locate(weights) if weights else None
    tensors, metadata = read_tensors(path) if path else ({}, {})
    if path and metadata.get("network") != NAME:
        raise WaimaiError(
            f"{path} does not hold weights of value. Give a training folder of value, or its best weights."
        )
    width = tensors[f"{COURIER_NETWORK}/head.weight"].shape[1] if path else settings.width
    with torch_seed(seed):
        networks: dict[str, nn.Module] = {
            COURIER_NETWORK: ValueNetwork(COURIER_FEATURES, width),
            ORDER_NETWORK: ValueNetwork(ORDER_FEATURES, width),
        }
    if path:
        for name, network in networks.items():
            if f"{name} values" not in settings.without:
                network.load_state_dict(select_group(tensors, name))
        if "lateness" not in settings.model_fields_set:
            settings = settings.model_copy(update={"lateness": metadata["keys"]["lateness"]})
    pricing_weights = settings.pricer_weights or path or pricing.UNTRAINED
    loaded_pricing = pricing.load_network(pricing_weights, seed=seed)
    networks[PRICING_NETWORK] = loaded_pricing.network
    return Trained(settings, networks, loaded_pricing.reference)


def locate(weights: str | Path) -> Path:
    """The file that the key `weights` names."""
    path = SHIPPED.get(str(weights)) or best_weights_path(weights)
    if not path.is_file():
        raise WaimaiError(
            f"policy.weights: there are no weights at {path}. Give a folder written by `waimai train`, a .safetensors "
            f"file from one, or a shipped name. {suggest(str(weights), SHIPPED)}"
        )
    return path


def _checked(keys: Mapping[str, Any]) -> ValueSettings:
    return checked_keys(ValueSettings, keys, f"Policy {NAME}")
