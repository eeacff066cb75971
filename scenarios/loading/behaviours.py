"""From `quest.behaviour` to something that makes a fresh one for each episode."""

from collections.abc import Callable
from pathlib import Path

from waimai.model.config.quests.settings import USUAL
from waimai.model.config.simulation import SimulationConfig
from waimai.model.errors import WaimaiError, warn
from waimai.model.quests.situations import UNIT_KM, Behaviour
from waimai.model.storage import file_hash
from waimai.policies.couriers.quests.behaviours import AcceptAll, OptionBehaviour
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.plugins import build, find_class, source_hash
from waimai.policies.registry import PolicyKind, built_in_names, is_trained
from waimai.policies.rl.metadata import best_weights_path

BEHAVIOURS = built_in_names(PolicyKind.BEHAVIOUR)
Make = Callable[[int], Behaviour | None]
"""From an episode's seed."""


def find_behaviour(config: SimulationConfig, *, untrained: bool) -> tuple[Make, str | None]:
    """Also its file's hash. A learner's bare name will do only where it may be `untrained`."""
    if (name := config.quest.behaviour) == USUAL:
        return lambda _: None, None
    need_quest(config, name)
    if name == "accept-all":
        return lambda _: AcceptAll(config.battery.reserve * config.battery.range_km / UNIT_KM), None
    if name in BEHAVIOURS:
        if not untrained:
            raise WaimaiError(f"{name} has to be trained: waimai train SCENARIO --policy {name}. Then name its folder.")
        return lambda _: None, None
    if not is_trained(name):
        found = find_class(name, "behaviour", dict.fromkeys([USUAL, *BEHAVIOURS]))
        build(found, {}, "behaviour", "act")
        return lambda _: build(found, {}, "behaviour", "act"), source_hash(found)
    mind = read_option_policy(name, config)
    if not untrained and mind.quest_digest != config.automaton.digest():
        warn(f"{Path(name).name} was trained for another quest, and still pursues that. Train it here, with --from.")
    elif not untrained and config.quest.hidden and not mind.hidden:
        warn(f"{Path(name).name} was told the rule in training, so quest.hidden changes nothing. Train one without it.")
    return lambda seed: OptionBehaviour(mind, seed), file_hash(best_weights_path(name))


def need_quest(config: SimulationConfig, what: str) -> None:
    if not config.quest.edges:
        raise WaimaiError(f"{what} needs a quest, and this scenario has none. Give it quest.edges, or use quest-easy.")


def read_option_policy(name: str | Path, config: SimulationConfig) -> OptionPolicy:
    """What a courier sees and can do goes by the zones' names and by batteries, so these must be as it knew them."""
    mind = OptionPolicy.read(name)
    if (mind.zones, mind.batteries) != (list(config.quest.zones), bool(config.battery.range_km)):
        raise WaimaiError(
            f"{Path(name).name} was trained with the zones {mind.zones}, and {'with' if mind.batteries else 'without'} "
            "batteries. Set the same, or train another."
        )
    return mind
