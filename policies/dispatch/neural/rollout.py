"""Playing several episodes side by side, and linking each courier's offers once an episode is over."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from waimai.model.arrays import Floats, Ints
from waimai.model.core.log import Offers
from waimai.model.core.model import Model
from waimai.model.metrics.accounts import settle
from waimai.policies.dispatch.neural.pairs import Pairs
from waimai.policies.dispatch.neural.policy import Actor, Noise, Play
from waimai.policies.dispatch.neural.transitions import Transitions


@dataclass
class Episode:
    """What is kept of a finished one: little enough to come back from another machine."""

    minutes: float
    reward: float
    offers: Offers
    plays: list[Play]

    def transitions(self, discount: float, value_scale: float) -> Transitions:
        pairs = Pairs.join([play.pairs for play in self.plays])
        following, minutes = links(self.offers)
        return Transitions(
            pairs,
            pairs.take(torch.from_numpy(following).to(pairs.quote.device)),
            pairs.quote.new_tensor(self.offers.reward / value_scale),
            pairs.quote.new_tensor(discount**minutes * (following >= 0)),
        )


def links(offers: Offers) -> tuple[Ints, Floats]:
    """For each offer, the row of the same courier's next one (-1 after the last), and the minutes until it."""
    by_courier = np.argsort(offers.courier, kind="stable")
    same = np.diff(offers.courier[by_courier]) == 0
    following = np.full(len(by_courier), -1)
    following[by_courier[:-1][same]] = by_courier[1:][same]
    return following, np.where(following >= 0, offers.minute[following] - offers.minute, 0)


def play_together(actor: Actor, models: Sequence[Model], noises: Sequence[Noise | None]) -> list[Episode]:
    """An episode with noise explores, and keeps its plays."""
    kept: list[list[Play]] = [[] for _ in models]
    while running := [at for at, model in enumerate(models) if model.running]:
        plays = actor.act([models[at].observe() for at in running], [noises[at] for at in running])
        for at, play in zip(running, plays, strict=True):
            models[at].apply(play.offers if play else [])
            if play and noises[at]:
                kept[at].append(play._replace(offers=[]))
    return [
        Episode(model.config.end_min, float(settle(model).query("scored").amount.sum()), model.log.offers(), plays)
        for model, plays in zip(models, kept, strict=True)
    ]
