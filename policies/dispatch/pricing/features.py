"""What the pricing network is told of a job: its courier's visible history, the job itself, and the market's rules.

Wages are relative to the courier's estimated reservation value, and money is relative to the job's stake. No feature
names a place or counts a fleet, so one set of weights serves other cities, fleets and currencies.
"""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.estimates import busy_share, cost_of_pay, solo_work_min
from waimai.policies.dispatch.pricing.history import OfferHistory

FEATURES = (
    # The prior's curve for this courier, in log wage. The network's outputs are corrections to it.
    "log_midpoint",
    "log_scale",
    "log_half_width",
    # The courier.
    "log_reservation",
    "place_in_range",
    "means_gap",
    "shares",
    "accepted",
    "refused",
    "lowest_accepted",
    "highest_refused",
    "surprise",
    "shortfall",
    "shortfall_below_peak",
    "orders_held",
    # The job.
    "work",
    "approach",
    "wait",
    "remoteness",
    "size",
    "work_per_solo_work",
    # What a refusal would put at risk.
    "last_try",
    "inverse_tries",
    "slack",
    "until_ready",
    "order_refusals",
    "pay_per_stake",
    # The market.
    "busy_share",
    "cold_start",
    "couriers_log_off",
    "offer_again",
)
COLUMN = {name: column for column, name in enumerate(FEATURES)}

UNIT_MIN = 10.0  # Times are in this many minutes.
LEAST_WIDTH = 1e-3  # In log wage. It keeps a step, and a reservation value that is known exactly, differentiable.
LEAST_MIDPOINT = 0.01  # Where couriers always accept, the prior's is 0.


def job_features(history: OfferHistory, market: Market, quotes: Quotes) -> Floats:
    """The network's input, as [job, one of `FEATURES`] in single precision."""
    table = np.empty((len(FEATURES), len(quotes)), np.float32)
    courier_row = np.flatnonzero(np.bincount(quotes.courier_row))
    of_couriers = _courier_features(history, market, courier_row)
    by_row = np.empty((len(of_couriers), len(market.couriers)), np.float32)
    by_row[:, courier_row] = list(of_couriers.values())
    table[[COLUMN[name] for name in of_couriers]] = by_row.take(quotes.courier_row, axis=1)
    reservation = np.exp(table[COLUMN["log_reservation"]])
    of_jobs = _work_features(history, market, quotes) | _risk_features(history, market, quotes, reservation)
    for name, values in (of_jobs | _market_features(market)).items():
        table[COLUMN[name]] = values
    return table.T


def job_stake(market: Market, quotes: Quotes) -> Floats:
    """What the platform loses if each job's orders are lost: their revenue, and the penalty."""
    penalty = np.multiply(market.reward.lost, quotes._order_count, dtype=np.float32)
    return np.maximum(quotes.revenue + penalty, 1e-6)


def _courier_features(history: OfferHistory, market: Market, courier_row: Ints) -> dict[str, Floats]:
    """A value for each of these couriers of the market."""
    couriers = market.couriers
    rows = history.rows(market)[courier_row]
    records = history.couriers.take(rows)
    reservation = history.mean[rows]
    variance = history.mean_square[rows] - reservation**2
    # That of a uniform distribution with this variance.
    half_width = np.maximum(np.sqrt(3 * np.maximum(variance, 0)) / reservation, LEAST_WIDTH)

    midpoint = max(market.prior.curve.midpoint, LEAST_MIDPOINT)
    scale = max(1 / (market.prior.curve.steepness * midpoint), LEAST_WIDTH)
    spread = np.hypot(half_width, scale)
    shares = rows < market.summary.fleet
    low, high = market.prior.reservation

    def standardised(wage: Floats, usual: Floats, missing: float) -> Floats:
        distance = np.log(np.maximum(wage, 1e-3) / usual) / spread
        return np.where(np.isnan(distance), missing, distance.clip(-4, 4)) / 2

    middle_of_means = np.where(shares, (couriers.accepted_mean + couriers.refused_mean)[courier_row] / 2, np.nan)
    return {
        "log_midpoint": np.log(midpoint * reservation),
        "log_scale": np.full(len(rows), np.log(scale)),
        "log_half_width": np.log(half_width),
        "log_reservation": np.log(reservation),
        "place_in_range": (2 * reservation - low - high) / max(high - low, LEAST_WIDTH),
        "means_gap": standardised(middle_of_means, reservation, missing=0),
        "shares": shares.astype(float),
        "accepted": np.log1p(records["accepted"]),
        "refused": np.log1p(records["refused"]),
        "lowest_accepted": standardised(records["lowest_accepted"], midpoint * reservation, missing=4),
        "highest_refused": standardised(records["highest_refused"], midpoint * reservation, missing=-4),
        "surprise": records["surprise"].clip(-3, 3),
        "shortfall": np.log1p(records["shortfall_min"]),
        "shortfall_below_peak": np.log1p(records["peak_shortfall_min"] - records["shortfall_min"]),
        "orders_held": (market._quoter.states.stops + couriers.load)[courier_row] / 4,  # Each has two stops or one.
    }


def _work_features(history: OfferHistory, market: Market, quotes: Quotes) -> dict[str, Floats]:
    """What a courier might mind about each job."""
    size = quotes._order_count
    solo_min = quotes._sum_over_orders(solo_work_min(market))
    approach_min = np.maximum(quotes.work_min - quotes.wait_min - solo_min, 0)
    return {
        "work": np.maximum(quotes.work_min, 0) / UNIT_MIN,
        "approach": approach_min / UNIT_MIN,
        "wait": quotes.wait_min / UNIT_MIN,
        "remoteness": np.log1p(quotes._sum_over_orders(history.remote_km) / size),
        "size": size - 1.0,
        "work_per_solo_work": np.minimum(quotes.work_min / np.maximum(solo_min, 1), 3),
    }


def _risk_features(history: OfferHistory, market: Market, quotes: Quotes, reservation: Floats) -> dict[str, Floats]:
    """How pressing each job is, and how much of its worth goes to pay."""
    orders = market.orders

    def minutes_until_first(moment_min: Floats) -> Floats:
        with_padding = np.append(moment_min - market.minute, np.inf)  # The padding, -1, finds this infinity.
        return with_padding.take(quotes._order_rows.T).min(axis=0)

    tries = np.maximum(np.ceil(minutes_until_first(orders.expires_min) / market.rules.dispatch_every - 1e-6), 1)
    slack_min = minutes_until_first(orders.due_min) - quotes.dropoff_min
    usual_pay_cost = cost_of_pay(market, market.prior.reference_wage) * reservation * quotes.work_min
    return {
        "last_try": (tries == 1).astype(float),
        "inverse_tries": 1 / tries,
        "slack": np.tanh(slack_min / UNIT_MIN),
        "until_ready": np.tanh(minutes_until_first(orders.ready_min) / UNIT_MIN),
        "order_refusals": np.log1p(quotes._sum_over_orders(history.order_refusals) / quotes._order_count),
        "pay_per_stake": np.minimum(usual_pay_cost / job_stake(market, quotes), 3),
    }


def _market_features(market: Market) -> dict[str, float]:
    return {
        "busy_share": busy_share(market),
        "cold_start": market.prior.trial_sigma is None,
        "couriers_log_off": market.prior.couriers_log_off,
        "offer_again": market.rules.offer_again,
    }
