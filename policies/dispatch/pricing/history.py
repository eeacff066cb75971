"""What the platform remembers of its own offers in one run."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.model.market.views import Outcomes
from waimai.policies.dispatch.estimates import expected_reservation
from waimai.policies.dispatch.posterior import ReservationPosterior
from waimai.policies.dispatch.ranking import nearest_points

NEAREST_RESTAURANTS = 10  # A door's remoteness is its mean distance to so many.

COURIER_RECORD = np.dtype(
    [
        ("accepted", float),
        ("refused", float),
        ("lowest_accepted", float),  # In reference wages, as is the next. NaN until there is one.
        ("highest_refused", float),
        ("surprise", float),  # The answers, as 1 or 0, less the chances that the prior's curve gave them.
        ("shortfall_min", float),  # As it would be if the estimated reservation value were right.
        ("peak_shortfall_min", float),
    ]
)


class OfferRecord(NamedTuple):
    """One round's offers, a row each.

    Attributes:
        minute: The round's time.
        courier: The courier's id in that round.
        order: The id of the offer's first order.
        features: What the network was told of it.
        work_min: Its quoted work.
        unpaid_wage: Its wage at a price of 0, which is what tips and the like add.
        wage_per_price: What each unit of price adds to that.
        unpaid_cost: What its quoted reward at a price of 0 falls short of its revenue.
    """

    minute: Floats
    courier: Ints
    order: Ints
    features: Floats
    work_min: Floats
    unpaid_wage: Floats
    wage_per_price: Floats
    unpaid_cost: Floats


class OfferHistory:
    """The memory of one run. Call `update` at the start of every round, and `record` with the round's offers.

    It reads only markets. A withholder's id is new in each round, so all withholders share one record, which stays
    blank.

    Args:
        market: Any round of the run.

    Attributes:
        posterior: The belief about each courier's reservation value, under the prior's curve.
        couriers: A `COURIER_RECORD` for each of the posterior's rows.
        mean: For each of those rows, the posterior's mean.
        mean_square: And the mean of the square.
        offers: The offers of each round so far.
        remote_km: For each open order, the distance from its door to the restaurants that have been seen.
        order_refusals: For each open order, how many offers of it were refused.
    """

    def __init__(self, market: Market) -> None:
        self.posterior = ReservationPosterior(market.prior, market.summary.fleet)
        self.couriers = np.zeros(market.summary.fleet + 1, COURIER_RECORD)
        self.couriers["lowest_accepted"] = np.nan
        self.couriers["highest_refused"] = np.nan
        self.mean = self.posterior.probability @ self.posterior.grid
        self.mean_square = self.posterior.probability @ self.posterior.grid**2
        self.offers: list[OfferRecord] = []
        self.remote_km: Floats = np.empty(0)
        self.order_refusals: Floats = np.empty(0)
        self._unanswered: OfferRecord | None = None
        self._has_been_online = np.zeros(len(self.couriers), bool)
        self._restaurant_nodes: set[int] = set()
        self._restaurants_km = np.empty((2, 0))  # East, and north.
        self._remote_km_by_order: dict[int, float] = {}
        self._refusals_by_order: dict[int, int] = {}

    def update(self, market: Market) -> None:
        """Take in a new round: the answers to the last round's offers, and the new couriers and orders."""
        answers = self._take_answers(market)
        self.posterior.update(replace(market, outcomes=answers))
        self._update_moments(market, answers.courier)
        self._measure_new_orders(market)

        outcomes = market.outcomes
        for order in outcomes.orders[~outcomes.accepted].ravel().tolist():
            self._refusals_by_order[order] = self._refusals_by_order.get(order, 0) + 1
        order_ids = market.orders.id.tolist()
        self.order_refusals = np.array([self._refusals_by_order.get(order, 0) for order in order_ids], float)
        self.remote_km = np.array([self._remote_km_by_order[order] for order in order_ids], float)

    def record(self, market: Market, quotes: Quotes, features: Floats, rows: Ints) -> None:
        """Remember this round's offers. Their prices come with the answers, as a law may yet change them.

        Args:
            market: The round.
            quotes: The jobs that were considered.
            features: Their features.
            rows: Those of them that are offered, in any order.
        """
        unpaid_wage = quotes.wage(0.0)[rows]
        self._unanswered = OfferRecord(
            minute=np.full(len(rows), market.minute),
            courier=quotes.courier[rows],
            order=quotes.order[rows],
            features=features[rows],
            work_min=quotes.work_min[rows],
            unpaid_wage=unpaid_wage,
            wage_per_price=quotes.wage(1.0)[rows] - unpaid_wage,
            unpaid_cost=(quotes.revenue - quotes.reward(0.0))[rows],
        )
        self.offers.append(self._unanswered)

    def rows(self, market: Market) -> Ints:
        """Each courier's row of `couriers` and of the posterior. Under equal pay, everybody has the blank one."""
        if market.regulation.equal_pay:
            return np.full(len(market.couriers), len(self.couriers) - 1)
        return self.posterior.rows(market.couriers)

    def reservation(self, market: Market) -> Floats:
        """What each courier is expected to ask, in reference wages. For one with a record, it is the posterior mean."""
        rows = self.rows(market)
        return np.where(rows < market.summary.fleet, self.mean[rows], expected_reservation(market))

    def _take_answers(self, market: Market) -> Outcomes:
        """Add sharers' answers to their records, and return those answers for the posterior."""
        outcomes = market.outcomes
        offers = self._unanswered
        self._unanswered = None
        if offers is None:
            return outcomes
        # Matched by courier, since a controller may have dropped some of the offers or added its own.
        courier, offer, outcome = np.intersect1d(
            offers.courier, outcomes.courier, assume_unique=True, return_indices=True
        )
        shares = courier < market.summary.fleet
        courier = courier[shares]
        offer = offer[shares]
        outcome = outcome[shares]
        accepted = outcomes.accepted[outcome]
        wage = offers.unpaid_wage[offer] + offers.wage_per_price[offer] * outcomes.price[outcome]

        belief = self.posterior.probability[courier]
        expected = (belief * market.prior.curve.at(wage[:, None], self.posterior.grid)).sum(axis=1)
        short_min = offers.work_min[offer] * (1 - wage / (belief @ self.posterior.grid))
        short_min = np.where(accepted, short_min, short_min.clip(0, None))

        records = self.couriers[courier]
        records["accepted"] += accepted
        records["refused"] += ~accepted
        records["lowest_accepted"] = np.fmin(records["lowest_accepted"], np.where(accepted, wage, np.nan))
        records["highest_refused"] = np.fmax(records["highest_refused"], np.where(accepted, np.nan, wage))
        records["surprise"] += accepted - expected
        records["shortfall_min"] = (records["shortfall_min"] + short_min).clip(0, None)
        records["peak_shortfall_min"] = np.maximum(records["peak_shortfall_min"], records["shortfall_min"])
        self.couriers[courier] = records

        self.posterior.record_offers(wage)
        price = np.ones(len(courier))  # The posterior multiplies by it, and the wages already hold it.
        return Outcomes(courier, outcomes.orders[outcome], price, outcomes.pay[outcome], accepted)

    def _update_moments(self, market: Market, answered: Ints) -> None:
        """A belief changes only when its courier first comes online, and when they answer."""
        posterior = self.posterior
        online = posterior.rows(market.couriers)
        rows = np.concatenate([online[~self._has_been_online[online]], answered[answered < market.summary.fleet]])
        self._has_been_online[online] = True
        belief = posterior.probability[rows]
        self.mean[rows] = belief @ posterior.grid
        self.mean_square[rows] = belief @ posterior.grid**2

    def _measure_new_orders(self, market: Market) -> None:
        """Note the new orders' restaurants, and find how remote their doors are."""
        orders = market.orders
        new = [row for row, order in enumerate(orders.id.tolist()) if order not in self._remote_km_by_order]
        if not new:
            return
        row_of_node = dict(zip(orders.pickup_node[new].tolist(), new, strict=True))
        unseen = [row for node, row in row_of_node.items() if node not in self._restaurant_nodes]
        self._restaurant_nodes.update(row_of_node)
        pickups_km = [orders.pickup_x_km[unseen], orders.pickup_y_km[unseen]]
        self._restaurants_km = np.concatenate([self._restaurants_km, pickups_km], axis=1)

        doors_km = np.array([orders.dropoff_x_km[new], orders.dropoff_y_km[new]])
        nearest = nearest_points(doors_km, self._restaurants_km, NEAREST_RESTAURANTS)
        east_km, north_km = self._restaurants_km.take(nearest, axis=1) - doors_km[:, :, None]
        remote_km = np.sqrt(east_km**2 + north_km**2).mean(axis=1).tolist()
        self._remote_km_by_order.update(zip(orders.id[new].tolist(), remote_km, strict=True))
