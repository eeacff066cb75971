"""From `quest.behaviour` to something that makes a fresh behaviour for each episode."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from waimai.model.config.quests.settings import USUAL
from waimai.model.config.simulation import SimulationConfig
from waimai.model.errors import WaimaiError, warn
from waimai.model.quests.situations import Behaviour
from waimai.model.storage import file_hash
from waimai.policies.couriers.quests.behaviours import OptionBehaviour
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.plugins import build, source_hash
from waimai.policies.registry import PolicyEntry, PolicyKind, find_entry


class BehaviourFactory(NamedTuple):
    """A loaded behaviour.

    Attributes:
        make: From an episode's seed to a fresh behaviour, or to None if the followers take no notice of the quest.
        hash: That of its weights, or else of a user's class.
    """

    make: Callable[[int], Behaviour | None]
    hash: str | None = None


NO_BEHAVIOUR = BehaviourFactory(lambda _: None)


def find_behaviour(config: SimulationConfig, *, untrained: bool) -> BehaviourFactory:
    """Load the behaviour of a quest's followers.

    Args:
        config: The scenario.
        untrained: Whether it may be yet to be trained for this quest. A learning algorithm's bare name will then do.
    """
    name = config.quest.behaviour
    if name == USUAL:
        return NO_BEHAVIOUR
    need_quest(config, name)
    entry = find_entry(name, expected=PolicyKind.BEHAVIOUR)
    if entry.needs_training:
        if not untrained:
            raise WaimaiError(f"{name} has to be trained: waimai train SCENARIO --policy {name}. Then name its folder.")
        return NO_BEHAVIOUR
    if entry.kind is PolicyKind.BEHAVIOUR and entry.factory:
        return _load_from_class(entry, config)

    policy = read_option_policy(name, config)
    if not untrained:
        _warn_of_other_quest(Path(name).name, policy, config)
    return BehaviourFactory(lambda seed: OptionBehaviour(policy, seed), _weights_hash(entry))


def need_quest(config: SimulationConfig, what: str) -> None:
    """Refuse a scenario that has no quest. `what` is the thing that needs one."""
    if not config.quest.edges:
        raise WaimaiError(f"{what} needs a quest, and this scenario has none. Give it quest.edges, or use quest-easy.")


def read_option_policy(weights: str | Path, config: SimulationConfig) -> OptionPolicy:
    """Read a trained courier. Its inputs and actions go by the zones' names and by batteries, so these must match."""
    policy = OptionPolicy.read(weights)
    if policy.zones != list(config.quest.zones) or policy.batteries != bool(config.battery.range_km):
        batteries = "with batteries" if policy.batteries else "without batteries"
        raise WaimaiError(
            f"{Path(weights).name} was trained with the zones {policy.zones}, and {batteries}. "
            "Set the same, or train another."
        )
    return policy


def _load_from_class(entry: PolicyEntry, config: SimulationConfig) -> BehaviourFactory:
    behaviour_class = entry.load_factory()
    if loader := entry.load_loader():
        return BehaviourFactory(lambda _: loader(behaviour_class, config))
    keys = entry.with_trained_keys({})
    make = partial(build, behaviour_class, keys, "behaviour", "act", entry.load_settings())
    make()  # A mistake surfaces here, before any run.
    own_hash = _weights_hash(entry) or source_hash(behaviour_class)
    return BehaviourFactory(lambda _: make(), own_hash)


def _weights_hash(entry: PolicyEntry) -> str | None:
    return file_hash(entry.weights) if entry.weights else None


def _warn_of_other_quest(name: str, policy: OptionPolicy, config: SimulationConfig) -> None:
    if policy.quest_digest != config.automaton.digest():
        warn(f"{name} was trained for another quest, and still pursues that. Train it here, with --from.")
    elif config.quest.hidden and not policy.hidden:
        warn(f"{name} was told the rule in training, so quest.hidden changes nothing. Train one without it.")
