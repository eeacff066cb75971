"""Attaching a scenario's quest and batteries to a model."""

from typing import TYPE_CHECKING

from waimai.model.core.hooks import RoundHook
from waimai.model.quests.batteries import Batteries
from waimai.model.quests.followers import Followers
from waimai.model.quests.places import Places
from waimai.model.quests.progress import QuestProgress
from waimai.model.quests.recorder import EventRecorder
from waimai.model.quests.situations import Behaviour

if TYPE_CHECKING:
    from waimai.model.core.model import Model


def quest_hooks(model: "Model", behaviour: Behaviour | None) -> list[RoundHook]:
    """The hooks for a quest and for batteries, of which a scenario may have either, both or neither.

    Their order matters. Followers take charge of their rides before low batteries are sent to a station, and a battery
    goes flat before the stop that it leads to.
    """
    config = model.config
    if not (config.quest.edges or config.battery.range_km):
        return []
    places = Places(config, model.city, model.fleet.node, model.restaurants)
    quest = QuestProgress(model) if config.quest.edges else None
    batteries = Batteries(model, places, quest) if config.battery.range_km else None
    followers = Followers(model, places, quest, batteries, behaviour) if quest else None
    recorder = EventRecorder(model, places, quest) if quest else None
    return [hook for hook in (quest, followers, batteries, recorder) if hook]
