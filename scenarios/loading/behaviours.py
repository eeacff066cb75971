"""From `quest.behaviour` to something that makes a fresh one for each episode."""

from collections.abc import Callable
from pathlib import Path

from waimai.model.config.quests.settings import USUAL
from waimai.model.config.simulation import World
from waimai.model.errors import WaimaiError, warn
from waimai.model.quests.situations import UNIT_KM, Behaviour
from waimai.model.storage import file_hash
from waimai.model.streams import stream
from waimai.policies.couriers.quests.policy import Mind
from waimai.policies.couriers.quests.pursuer import AcceptAll, Pursuer
from waimai.policies.couriers.quests.settings import ACCEPT_ALL, BEHAVIOURS
from waimai.policies.plugins import build, find_class, source_hash
from waimai.policies.registry import is_trained
from waimai.policies.rl.metadata import best_of

Make = Callable[[int], Behaviour | None]
"""From an episode's seed."""


def find_behaviour(world: World, *, untrained: bool) -> tuple[Make, str | None]:
    """Also its file's hash. A learner's bare name will do only where it may be `untrained`."""
    if (name := world.quest.behaviour) == USUAL:
        return lambda _: None, None
    need_quest(world, name)
    if name == ACCEPT_ALL:
        return lambda _: AcceptAll(world.battery.reserve * world.battery.range_km / UNIT_KM), None
    if name in BEHAVIOURS:
        if not untrained:
            raise WaimaiError(f"{name} has to be trained: waimai train SCENARIO --policy {name}. Then name its folder.")
        return lambda _: None, None
    if not is_trained(name):
        found = find_class(name, "behaviour", dict.fromkeys([USUAL, *BEHAVIOURS]))
        build(found, {}, "behaviour", "act")
        return lambda _: build(found, {}, "behaviour", "act"), source_hash(found)
    mind = read_mind(name, world)
    if not untrained and mind.quest != world.automaton.digest():
        warn(f"{Path(name).name} was trained for another quest, and still pursues that. Train it here, with --from.")
    elif not untrained and world.quest.hidden and not mind.hidden:
        warn(f"{Path(name).name} was told the rule in training, so quest.hidden changes nothing. Train one without it.")
    return lambda seed: Pursuer(mind, stream(seed, "pursuing")), file_hash(best_of(name))


def need_quest(world: World, what: str) -> None:
    if not world.quest.edges:
        raise WaimaiError(f"{what} needs a quest, and this scenario has none. Give it quest.edges, or use quest-easy.")


def read_mind(name: str | Path, world: World) -> Mind:
    """What a courier sees and can do goes by the zones' names and by batteries, so these must be as it knew them."""
    mind = Mind.read(name)
    if (mind.zones, mind.batteries) != (list(world.quest.zones), bool(world.battery.range_km)):
        raise WaimaiError(
            f"{Path(name).name} was trained with the zones {mind.zones}, and {'with' if mind.batteries else 'without'} "
            "batteries. Set the same, or train another."
        )
    return mind
