"""The pictures of one run, or of several arms' runs of one seed."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, MultipleLocator

from waimai.model.arrays import Floats
from waimai.model.metrics.history import History
from waimai.model.roads.city import City
from waimai.reports.page import COLOURS, panels, section, svg
from waimai.reports.streets import credit, street_lines
from waimai.reports.words import clock
from waimai.scenarios.results.result import Result, city_of

CURVES = {
    "waiting": "Orders waiting for a courier",
    "delivered": "Delivered so far",
    "late": "Late so far",
    "lost": "Lost so far",
    "recent_delivery_min": "Minutes to the door, lately",
    "recent_accepted_price": "Accepted price, lately",
    "reward": "Reward so far",
    "pay": "Pay so far",
}
FEWEST_ORDERS, LEAST_RANGE_MIN = 3, 6.0


def pictures(runs: dict[str, Result], of: str = "") -> str:
    """`of` says which runs these are."""
    cities = {label: city_of(run) for label, run in runs.items()}
    return "".join(
        [
            section(
                "As it happened",
                f"{of}Totals count the orders placed in the shaded, scored time. Pay goes out when an offer is "
                "accepted, and revenue comes in at the door. “Lately” is the last five minutes.",
                _curves(runs, cities),
            ),
            section(
                "Where customers waited",
                f"{of}A hexagon is coloured if at least {FEWEST_ORDERS} orders were delivered in it.",
                _maps(runs, cities),
            ),
            section("What couriers earned", f"{of}Pay for an hour online, over the whole run.", _earnings(runs)),
        ]
    )


def _curves(runs: dict[str, Result], cities: dict[str, City]) -> str:
    figure, plots = panels(4, 2, 2.2, sharex=True)
    for (label, run), colour in zip(runs.items(), cycle(COLOURS)):
        history = History.of_tables(run, run.scenario, cities[label].roads)
        gauges = history.gauges(np.r_[np.arange(0, history.last_min), history.last_min])
        for axes, name in zip(plots, CURVES, strict=True):
            # Once demand has stopped, the recent figures are of stragglers alone.
            shown = gauges["minute"] <= (run.scenario.end_min if name.startswith("recent") else np.inf)
            times = gauges["minute"][shown] - run.scenario.minute_of("0:00")
            axes.plot(times, gauges[name][shown], color=colour, linewidth=1.4)
    config = next(iter(runs.values())).scenario
    midnight, (start, end) = config.minute_of("0:00"), plots[0].get_xlim()
    for axes, (name, title) in zip(plots, CURVES.items(), strict=True):
        axes.axvspan(*np.subtract(config.scored_span, midnight), color="#eef1f4", zorder=0)
        axes.set_title(title)
        if not name.startswith("recent"):
            axes.set_ylim(top=max(axes.get_ylim()[1], 1))
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10), integer=True))
            axes.yaxis.set_major_formatter("{x:z,.0f}")
    spacing = next((step for step in (5, 15, 30, 60, 120, 240, 360) if end - start < 4.5 * step), 1440)
    plots[0].xaxis.set_major_locator(MultipleLocator(spacing))
    plots[0].xaxis.set_major_formatter(lambda minute, _: clock(config, minute + midnight))
    _legend(figure, runs)
    return svg(figure)


def _maps(runs: dict[str, Result], cities: dict[str, City]) -> str:
    figure, plots = panels(2, len(runs), 3.9)
    across = int(np.clip(np.sqrt(max(run.summary["delivered"] for run in runs.values()) / 5), 5, 24))
    layers: tuple[list[Any], list[Any]] = [], []
    for (label, run), waits, losses in zip(runs.items(), plots[::2], plots[1::2], strict=True):
        roads, orders = cities[label].roads, run.orders[run.orders.scored]
        reach = max(np.abs(roads.xy_km).max(), 0.1)
        grid = {
            "gridsize": across,
            "extent": (-reach, reach) * 2,
            "linewidths": 0,
            "alpha": 0.85 if across > 12 else 0.7,
        }
        delivered, lost = orders[orders.status == "delivered"], orders[orders.status == "lost"]
        doors, counters = (roads.xy_km[roads.rows(nodes)].T for nodes in (delivered.dropoff_node, lost.pickup_node))
        minutes = (delivered.delivered_min - delivered.placed_min).to_numpy()
        layers[0].append(waits.hexbin(*doors, minutes, mincnt=FEWEST_ORDERS, cmap="YlGnBu", **grid))
        layers[1].append(losses.hexbin(*counters, mincnt=1, cmap="YlOrBr", **grid))
        of = f"{label}: " * (len(runs) > 1)
        draw_streets(waits, cities[label], f"{of}mean minutes to the door" if of else "Mean minutes to the door")
        draw_streets(losses, cities[label], f"{of}{len(lost):,} lost, by restaurant")
    for column, (hexagons, least) in enumerate(zip(layers, (None, 0), strict=True)):
        if len(values := np.concatenate([np.ma.compressed(layer.get_array()) for layer in hexagons])):
            low, high = np.percentile(values, (1, 99))
            spare = max(LEAST_RANGE_MIN - (high - low), 0) / 2
            scale = Normalize(low - spare, high + spare) if least is None else Normalize(least, max(values.max(), 2))
            for layer, axes in zip(hexagons, plots[column::2], strict=True):
                layer.set_norm(scale)
                bar = figure.colorbar(
                    layer, cax=axes.inset_axes((1.03, 0.25, 0.025, 0.5)), ticks=MaxNLocator(5, integer=True)
                )
                bar.ax.spines[:].set_visible(False)
    return svg(figure)


def draw_streets(axes: Any, city: City, title: str, colour: str = "#b4bbc2") -> None:
    points, first, rank = street_lines(city.roads)
    lines = LineCollection(np.split(points, first[1:-1]), linewidths=0.25 + 0.15 * rank, colors=colour, zorder=0)
    lines.set_rasterized(True)
    axes.add_collection(lines)
    (west, south), (east, north) = city.roads.xy_km.min(axis=0) - 0.3, city.roads.xy_km.max(axis=0) + 0.3
    axes.set(xlim=(west, east), ylim=(south, north), aspect="equal", title=title)
    axes.set_axis_off()
    axes.plot([west, west + 1], [south, south], color="#333333", clip_on=False)
    axes.annotate("1 km", (west, south), (0, 3), textcoords="offset points", size=8)
    axes.text(east, south, credit(city.describe()), ha="right", va="top", size=7, color="#666666")


def hourly_pay(run: Result) -> Floats:
    """Of each courier who worked, from the least."""
    working = run.couriers[run.couriers.online_min > 0]
    return np.sort(60 * working.earnings / working.online_min)


def _earnings(runs: dict[str, Result]) -> str:
    figure, (spread, lorenz) = panels(2, height=3, width_ratios=(2, 1))
    hourly = [hourly_pay(run) for run in runs.values()]
    bins = np.histogram_bin_edges(np.concatenate(hourly), min(max(max(map(len, hourly)) // 8, 8), 40))
    for pay, colour in zip(hourly, cycle(COLOURS)):
        spread.stairs(np.histogram(pay, bins)[0], bins, color=colour, linewidth=1.4, fill=len(runs) == 1)
        lorenz.plot(np.linspace(0, 100, len(pay) + 1), 100 * np.r_[0, pay.cumsum()] / (pay.sum() or 1), color=colour)
    currencies = " or ".join(dict.fromkeys(run.scenario.currency for run in runs.values()))
    spread.set(title="Couriers, by hourly pay", xlabel=f"{currencies} an hour")
    lorenz.plot([0, 100], [0, 100], color="#bbbbbb", linewidth=1, zorder=0)
    lorenz.set(title="Lorenz curve", xlabel="% of couriers, from the least paid", ylabel="% of hourly pay")
    _legend(figure, runs)
    return svg(figure)


def _legend(figure: Any, runs: dict[str, Result]) -> None:
    if len(runs) > 1:
        keys = [Line2D([], [], color=colour) for _, colour in zip(runs, cycle(COLOURS))]
        figure.legend(keys, [f" {label}" for label in runs], loc="outside upper left", ncols=min(len(runs), 4))
