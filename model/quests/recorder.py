"""From what couriers do to the events that a quest counts."""

from typing import TYPE_CHECKING

from waimai.model.arrays import Bools
from waimai.model.config.quests.events import ARRIVED, LATE, ON_TIME, PICKED, REFUSED
from waimai.model.core.hooks import RoundHook
from waimai.model.core.log import Stop
from waimai.model.core.offers import PendingOffers
from waimai.model.quests.places import Places
from waimai.model.quests.progress import QuestProgress

if TYPE_CHECKING:
    from waimai.model.core.model import Model


class EventRecorder(RoundHook):
    """Records refusals, pickups, deliveries and arrivals. Batteries record their own events."""

    def __init__(self, model: "Model", places: Places, quest: QuestProgress) -> None:
        self.model = model
        self.places = places
        self.quest = quest

    def after_answers(self, offers: PendingOffers, accepted: Bools) -> None:
        for courier in offers.couriers[~accepted].tolist():
            self.quest.record(courier, REFUSED, self.model.minute)

    def on_stop(self, stop: Stop) -> None:
        book = self.model.book
        if stop.kind == "pickup":
            minute = book.picked_min.item(stop.order)
            event = PICKED
        elif stop.kind == "dropoff":
            minute = (stop.arrive_min + stop.leave_min) / 2
            event = LATE if book.is_late(stop.order, minute) else ON_TIME
        elif stop.kind == "move":
            minute = stop.arrive_min
            event = ARRIVED
        else:
            return
        self.quest.record(stop.courier, event | self.places.words(stop.courier, stop.node), minute)
