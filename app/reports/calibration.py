"""The page that holds generated demand against the log that it was fitted to."""

from typing import Any

import numpy as np
import pandas as pd

from waimai.reports.page import COLOURS, document, panels, paragraph, place, section, svg, table
from waimai.reports.pictures import draw_streets
from waimai.reports.words import left_out
from waimai.scenarios.experiments.calibration import CELL_KM, Calibration

SPREADS = {
    "hour": "Hour of the day",
    "trip_km": "Trip in a straight line, km",
    "preparation_min": "Preparation, minutes",
}
PLACES = {"pickup": "Pickups", "dropoff": "Drop-offs"}
GAPS = (
    "A gap is a share of the orders: the widest between the two cumulative distributions, or for places, the share "
    f"that would have to change its {CELL_KM:g} km square. A small log shows a gap by chance alone."
)


def calibration_page(found: Calibration) -> str:
    summary, sides = found.summary, {"Log": found.log, "Generated": found.generated}
    names = [name for name in SPREADS if name in found.log]
    spreads, plots = panels(len(names))
    for axes, name in zip(plots, names, strict=True):
        low, high = np.quantile(np.r_[found.log[name], found.generated[name]], (0, 1 if name == "hour" else 0.995))
        bins = np.arange(low // 0.25 / 4, high + 0.25, 0.25) if name == "hour" else np.linspace(low, high + 1e-6, 31)
        for (side, orders), colour in zip(sides.items(), ("#c9d3dc", COLOURS[1]), strict=True):
            share = 100 * np.histogram(orders[name], bins)[0] / len(orders)
            axes.stairs(share, bins, color=colour, fill=side == "Log", linewidth=1.5, label=side)
        axes.set(title=SPREADS[name], ylabel="% of orders")
    spreads.legend(*plots[0].get_legend_handles_labels(), loc="outside upper left", ncols=2)

    maps, plots = panels(2, 2, 3.7)
    reach = max(np.abs(found.city.roads.xy_km).max(), 0.1)
    for row, (end, title) in zip((plots[:2], plots[2:]), PLACES.items(), strict=True):
        layers = []
        for axes, (side, orders) in zip(row, sides.items(), strict=True):
            points = orders[f"{end}_x_km"], orders[f"{end}_y_km"], np.full(len(orders), 100 / len(orders))
            grid = {"gridsize": 22, "extent": (-reach, reach) * 2, "linewidths": 0, "alpha": 0.8}
            layers.append(axes.hexbin(*points, reduce_C_function=np.sum, cmap="YlOrBr", **grid))
            draw_streets(axes, found.city, f"{title}: {side.lower()}")
        for layer in layers:
            layer.set_clim(0, max(one.get_array().max() for one in layers))
        maps.colorbar(layers[0], ax=row, shrink=0.5, label="% of orders")
    return document(
        f"Demand fitted to {summary['file']}",
        paragraph(
            f"{left_out(summary['order_file'])}. {summary['restaurants']:,} restaurants in {place(summary['map'])}."
        ),
        section("The fit", GAPS, table(fit_table(summary)), svg(spreads)),
        section(
            "Places", "Restaurants are the log's own. Homes are drawn by trip length and street density.", svg(maps)
        ),
    )


def fit_table(summary: dict[str, Any]) -> pd.DataFrame:
    def deciles(name: str, values: list[float]) -> str:
        return " / ".join(f"{int(at % 24)}:{int(at % 1 * 60):02}" if name == "hour" else f"{at:.2f}" for at in values)

    rows = [
        (title, deciles(name, fit.get("log", [])), deciles(name, fit.get("generated", [])), f"{fit['gap']:.1%}")
        for name, title in (SPREADS | PLACES).items()
        if (fit := summary["fit"].get(name))
    ]
    return pd.DataFrame(rows, columns=["", "log: 10th / 50th / 90th", "generated", "gap"])
