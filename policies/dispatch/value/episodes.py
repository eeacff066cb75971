"""Playing one episode of `value` for its trainer. The networks are asked by queries, so this can run in any process."""

from typing import NamedTuple

import numpy as np

from waimai.model.core.model import Model
from waimai.model.market.protocols import Pricer
from waimai.policies.dispatch.pricing.examples import PricingExamples, pricing_examples
from waimai.policies.dispatch.value.experience import Answers, CourierRecorder, OrderRecorder, Trace, credit_of
from waimai.policies.dispatch.value.policy import Round, ValueDispatcher
from waimai.policies.dispatch.value.settings import ValueSettings
from waimai.policies.rl.queries import Asking


class Experience(NamedTuple):
    """What each of the three networks can learn from an episode."""

    couriers: Trace
    orders: Trace
    offers: PricingExamples


class Episode(NamedTuple):
    """An episode's scored reward, and its experience if it explored and anybody was online."""

    reward: float
    experience: Experience | None


def play_episode(
    model: Model, settings: ValueSettings, pricer: Pricer | None, exploration: np.random.Generator | None
) -> Asking[Episode]:
    """Play a new model to its end.

    Args:
        model: At minute 0.
        settings: The policy's keys.
        pricer: What sets the prices, or None for the pricing network.
        exploration: The generator by which decisions are varied. With None they are not, and nothing is recorded.
    """
    dispatcher = None
    couriers = CourierRecorder(model, settings.lateness, exploration) if exploration else None
    orders = OrderRecorder()
    while model.running:
        market = model.observe()
        if not len(market.couriers):
            model.apply([])
            if couriers:
                couriers.skip()
            continue
        dispatcher = dispatcher or ValueDispatcher(settings, pricer, market, exploration)
        decided = yield from dispatcher.decide(market)
        true_couriers = model.observed_couriers()
        model.apply(decided.decisions(market))
        if couriers:
            credit = credit_of(market, decided)
            answers = _answers(model, decided)
            couriers.add(market, true_couriers, decided, credit, answers)
            orders.add(market, decided, credit, answers)

    if not (couriers and dispatcher):
        return Episode(model.ledger.reward(), None)
    experience = Experience(couriers.trace(), orders.trace(), pricing_examples(dispatcher.history, model))
    return Episode(model.ledger.reward(), experience)


def _answers(model: Model, decided: Round) -> Answers:
    """The log has a round's offers and moves in the order in which they were made, and nothing for a round without."""
    none = np.empty(0, bool)
    accepted = model.log.rounds[-1].accepted if len(decided.offered) else none
    went = model.log.moves[-1].accepted if len(decided.moved) else none
    return Answers(accepted, went)
