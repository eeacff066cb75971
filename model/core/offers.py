"""Putting a round's offers to the couriers, and handing out what they accept."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.behaviour.acceptance import Proposals, acceptance_chance
from waimai.model.behaviour.price_means import informative_wage
from waimai.model.core.log import Offers
from waimai.model.core.order_book import Status
from waimai.model.economics.regulation import lawful_prices
from waimai.model.market.checks import Jobs
from waimai.model.market.market import Market
from waimai.model.market.quotes import LEAST_WORK_MIN, Quotes
from waimai.model.market.views import Outcomes

if TYPE_CHECKING:
    from waimai.model.core.model import Model


@dataclass(frozen=True, eq=False)
class PendingOffers:
    """A round's offers before they are answered, a row each.

    Attributes:
        couriers: The true courier, as a row of the fleet.
        orders: The orders' ids, padded with -1.
        routes: The route with those orders, as the kernel counts stops.
        price: The multiplier on base pay, as the law has left it.
        quotes: The platform's estimates, which fix the pay.
        true_quotes: The same jobs from where the couriers really are, which differs if positions are blurred.
        true_wage: The pay per minute of that true work, in reference wages.
        chance: The probability of acceptance.
    """

    couriers: Ints
    orders: Ints
    routes: Ints
    price: Floats
    quotes: Quotes
    true_quotes: Quotes
    true_wage: Floats
    chance: Floats


def make_offers(model: "Model", jobs: Jobs) -> PendingOffers:
    """Price the policy's checked jobs under the law, and find how likely each is to be accepted."""
    market = model.observe()
    observed = model.observed_couriers()
    couriers = observed[jobs.courier_row]
    orders = np.where(jobs.order_rows >= 0, market.orders.id[jobs.order_rows], -1)
    quotes = market._quoter.jobs(jobs.courier_row, jobs.order_rows, jobs.routes)
    price = lawful_prices(jobs.price, quotes.work_min, model.config.regulation)

    true_quotes = model.boundary.true_quotes(quotes, market, observed, jobs)
    overstated = np.maximum(quotes.work_min, LEAST_WORK_MIN) / np.maximum(true_quotes.work_min, LEAST_WORK_MIN)
    true_wage = quotes.wage(price) * overstated
    proposals = _proposals(model, market, couriers, true_quotes, true_wage, quotes.earnings(price))
    chance = acceptance_chance(model.acceptance, proposals)
    return PendingOffers(couriers, orders, jobs.routes, price, quotes, true_quotes, true_wage, chance)


def answer_offers(model: "Model", offers: PendingOffers) -> Outcomes:
    """Draw the couriers' answers, assign the accepted orders, and log it all. Returns what the policy is told."""
    config = model.config
    chance = offers.chance
    if config.rules.strict_shifts:
        chance = chance * _fits_in_shift(model, offers)
    accepted = model.fleet.answer(offers.couriers, chance)

    quotes = offers.quotes
    wage = quotes.wage(offers.price)
    model.fleet.update_price_means(offers.couriers, informative_wage(wage, config), accepted, config.privacy.mean_step)
    _assign(model, offers, accepted)
    for hook in model.hooks:
        hook.after_answers(offers, accepted)

    pay = offers.price * quotes.base_pay
    logged = Offers(
        minute=np.full(len(accepted), model.minute),
        courier=offers.couriers,
        orders=offers.orders,
        price=offers.price,
        wage=wage,
        work_min=offers.true_quotes.work_min.astype(float),
        pay=pay,
        reward=np.where(accepted, quotes.reward(offers.price), -model.economics.refusal_penalty.per_offer),
        accepted=accepted,
    )
    model.log.add_round(logged)
    return Outcomes(quotes.courier, offers.orders.copy(), offers.price.copy(), pay.copy(), accepted.copy())


def no_outcomes(bundle: int) -> Outcomes:
    """What a policy is told after a round without offers."""
    return Outcomes(np.empty(0, int), np.empty((0, bundle), int), np.empty(0), np.empty(0), np.empty(0, bool))


def _proposals(model: "Model", market: Market, couriers: Ints, quotes: Quotes, wage: Floats, pay: Floats) -> Proposals:
    fleet = model.fleet
    row = quotes.courier_row
    xy_km = model.city.roads.xy_km[fleet.node[couriers]]
    _, route_end_min = quotes._quoter.planned
    return Proposals(
        courier=couriers,
        reservation=fleet.reservation[couriers],
        wage=wage,
        pay=pay,
        work_min=quotes.work_min.astype(float),
        pickup_min=quotes.pickup_min,
        direct_km=quotes.direct_km,
        dropoff_x_km=market.orders.dropoff_x_km[quotes.order_row],
        dropoff_y_km=market.orders.dropoff_y_km[quotes.order_row],
        x_km=xy_km[:, 0],
        y_km=xy_km[:, 1],
        speed=fleet.speed[couriers],
        load=market.couriers.load[row],
        route_left_min=route_end_min[row],
        horizon_left_min=np.full(len(row), market.horizon_min - market.minute),
    )


def _fits_in_shift(model: "Model", offers: PendingOffers) -> Bools:
    """Whether each courier would pick up the job's last meal before their shift ends."""
    quotes = offers.true_quotes
    last_pickup_min = quotes._quoter.last_pickup_min(quotes.courier_row, quotes._order_rows, offers.routes)
    return model.minute + last_pickup_min <= model.fleet.planned_end_min[offers.couriers] + 1e-4


def _assign(model: "Model", offers: PendingOffers, accepted: Bools) -> None:
    book = model.book
    couriers = offers.couriers[accepted]
    model.fleet.replan(couriers, model.fleet.route_with(couriers, offers.orders[accepted], offers.routes[accepted]))

    offer, slot = ((offers.orders >= 0) & accepted[:, None]).nonzero()
    orders = offers.orders[offer, slot]
    book.status[orders] = Status.ACCEPTED.value
    book.accepted_min[orders] = model.minute
    book.courier[orders] = offers.couriers[offer]
    book.offer[orders] = model.log.offer_count + offer
    book.price[orders] = offers.price[offer]
    if model.config.rules.route == "trips":
        # A trip's meals change hands together, so not before the last is accepted.
        book.collect_min[orders] = np.maximum(book.ready_min[orders], model.minute)
    for row in couriers.tolist():
        model.couriers[row].take_on(model.minute)
