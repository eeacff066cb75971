"""An analysis in pandas: where an order's time goes, and what couriers earn by their privacy choice.

Give it the folder of a run:

    waimai run tiny --set privacy.withhold=0.5 --out mixed
    python examples/analysis.py mixed
"""

import argparse

import pandas as pd

import waimai


def minutes_by_trip_length(result: waimai.Result) -> pd.DataFrame:
    """The mean minutes that delivered orders spend in each phase, for short, medium and long trips."""
    orders = result.orders
    # The tables cover the warm-up and the cool-down too. `scored` marks the orders that the summary counts.
    delivered = orders[orders.scored & (orders.status == "delivered")]
    phases = pd.DataFrame(
        {
            "unassigned_min": delivered.accepted_min - delivered.placed_min,
            "to_pickup_min": delivered.picked_min - delivered.accepted_min,
            "to_door_min": delivered.delivered_min - delivered.picked_min,
        }
    )
    trip = pd.cut(delivered.direct_km, [0, 1, 2, float("inf")], right=False, labels=["short", "medium", "long"])
    by_trip = phases.groupby(trip.rename("trip"), observed=True)
    return by_trip.mean().assign(orders=by_trip.size())


def earnings_by_choice(result: waimai.Result) -> pd.DataFrame:
    """What couriers who share their data earn in an hour, beside those who withhold it."""
    working = result.couriers[result.couriers.scored_online_min > 0]
    totals = working.groupby("choice", observed=True).agg(
        couriers=("courier", "count"),
        earnings=("scored_earnings", "sum"),
        online_min=("scored_online_min", "sum"),
    )
    online_hours = totals.pop("online_min") / 60
    return totals.assign(earnings_per_hour=totals.earnings / online_hours)


def main() -> None:
    parser = argparse.ArgumentParser(description="Analyse a run in pandas.")
    parser.add_argument("folder", help="A folder written by `waimai run --out`.")
    result = waimai.load_result(parser.parse_args().folder)
    print(minutes_by_trip_length(result).round(1), end="\n\n")
    print(earnings_by_choice(result).round(1))


if __name__ == "__main__":
    main()
