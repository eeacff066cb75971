"""Playing several episodes side by side, and linking each courier's offers once an episode is over."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from waimai.model.arrays import Floats, Ints
from waimai.model.ledger import settle
from waimai.model.model import Model
from waimai.policies.learning.pairs import Pairs
from waimai.policies.learning.policy import Actor, Noise, Play
from waimai.policies.learning.replay import Transitions


@dataclass
class Episode:
    """With `noise`, it explores and keeps its plays."""

    model: Model
    noise: Noise | None = None
    plays: list[Play] = field(default_factory=list)

    def reward(self) -> float:
        ledger = settle(self.model)
        return float(ledger.amount[ledger.scored].sum())

    def links(self) -> tuple[Ints, Floats]:
        """For each offer, the row of the same courier's next one (-1 after the last), and the minutes until it."""
        offers = self.model.log.offers()
        by_courier = np.argsort(offers.courier, kind="stable")
        same = np.diff(offers.courier[by_courier]) == 0
        following = np.full(len(by_courier), -1)
        following[by_courier[:-1][same]] = by_courier[1:][same]
        return following, np.where(following >= 0, offers.minute[following] - offers.minute, 0)

    def transitions(self, discount: float, value_scale: float) -> Transitions:
        pairs = Pairs.join([play.pairs for play in self.plays])
        following, minutes = self.links()
        return Transitions(
            pairs,
            pairs.take(torch.from_numpy(following).to(pairs.quote.device)),
            pairs.quote.new_tensor(self.model.log.offers().reward / value_scale),
            pairs.quote.new_tensor(discount**minutes * (following >= 0)),
        )


def play_together(actor: Actor, episodes: Sequence[Episode]) -> None:
    while running := [episode for episode in episodes if episode.model.running]:
        plays = actor.act([episode.model.observe() for episode in running], [episode.noise for episode in running])
        for episode, play in zip(running, plays, strict=True):
            episode.model.apply(play.offers if play else [])
            if play and episode.noise:
                episode.plays.append(play)
