"""The page of a calibration, which compares generated demand with the log that it was fitted to."""

from typing import Any

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats
from waimai.model.roads.city import City
from waimai.reports.markup import document, paragraph, section, table
from waimai.reports.plotting import COLOURS, draw_streets, hexagon_grid, subplots, svg
from waimai.reports.streets import map_name
from waimai.reports.words import left_out
from waimai.scenarios.experiments.calibration import Calibration
from waimai.scenarios.experiments.demand_fit import CELL_KM

DISTRIBUTION_TITLES = {
    "hour": "Hour of the day",
    "trip_km": "Trip in a straight line, km",
    "preparation_min": "Preparation, minutes",
}
PLACE_TITLES = {"pickup": "Pickups", "dropoff": "Drop-offs"}
SOURCE_COLOURS = {"Log": "#c9d3dc", "Generated": COLOURS[1]}
GAPS = (
    "A gap is a share of the orders: the widest between the two cumulative distributions, or for places, the share "
    f"that would have to change its {CELL_KM:g} km square. A small log shows a gap by chance alone."
)


def calibration_page(calibration: Calibration) -> str:
    """The gaps between the log and the generated orders, with histograms and maps of both, as an HTML page."""
    summary = calibration.summary
    sources = {"Log": calibration.log, "Generated": calibration.generated}
    restaurants = f"{summary['restaurants']:,} restaurants in {map_name(summary['map'])}"
    return document(
        f"Demand fitted to {summary['file']}",
        paragraph(f"{left_out(summary['order_file'])}. {restaurants}."),
        section("The fit", GAPS, table(fit_table(summary)), _plot_distributions(sources)),
        section(
            "Places",
            "Restaurants are the log's own. Homes are drawn by trip length and street density.",
            _plot_places(sources, calibration.city),
        ),
    )


def fit_table(summary: dict[str, Any]) -> pd.DataFrame:
    """The percentiles and the gap of each thing that was fitted, as text. `summary` is what calibration.json holds."""
    rows = []
    for name, title in (DISTRIBUTION_TITLES | PLACE_TITLES).items():
        fit = summary["fit"].get(name)
        if fit:
            logged = _percentiles_text(name, fit.get("log", []))
            generated = _percentiles_text(name, fit.get("generated", []))
            rows.append((title, logged, generated, f"{fit['gap']:.1%}"))
    return pd.DataFrame(rows, columns=["", "log: 10th / 50th / 90th", "generated", "gap"])


def _percentiles_text(name: str, values: list[float]) -> str:
    if name == "hour":
        return " / ".join(f"{int(hour % 24)}:{int(hour % 1 * 60):02}" for hour in values)
    return " / ".join(f"{value:.2f}" for value in values)


def _plot_distributions(sources: dict[str, pd.DataFrame]) -> str:
    columns = [column for column in DISTRIBUTION_TITLES if column in sources["Log"]]
    figure, plots = subplots(len(columns))
    for axes, column in zip(plots, columns, strict=True):
        bins = _bins(column, np.concatenate([orders[column] for orders in sources.values()]))
        for source, orders in sources.items():
            counts, _ = np.histogram(orders[column], bins)
            percent = 100 * counts / len(orders)
            axes.stairs(percent, bins, color=SOURCE_COLOURS[source], fill=source == "Log", linewidth=1.5, label=source)
        axes.set(title=DISTRIBUTION_TITLES[column], ylabel="% of orders")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside upper left", ncols=2)
    return svg(figure)


def _bins(column: str, values: Floats) -> Floats:
    """Quarters of an hour for the time of day. Anything else gets 30 bins, which leave out its longest tail."""
    if column == "hour":
        first_quarter = np.floor(4 * values.min()) / 4
        return np.arange(first_quarter, values.max() + 0.25, 0.25)
    return np.linspace(values.min(), np.quantile(values, 0.995) + 1e-6, 31)


def _plot_places(sources: dict[str, pd.DataFrame], city: City) -> str:
    """A row of maps for pickups and one for drop-offs. The two maps of a row share a colour scale."""
    figure, plots = subplots(2, 2, row_height=3.7)
    grid = hexagon_grid(city, across=22, alpha=0.8)
    for row_plots, (place, title) in zip((plots[:2], plots[2:]), PLACE_TITLES.items(), strict=True):
        layers = []
        for axes, (source, orders) in zip(row_plots, sources.items(), strict=True):
            x_km = orders[f"{place}_x_km"]
            y_km = orders[f"{place}_y_km"]
            percent = np.full(len(orders), 100 / len(orders))
            layers.append(axes.hexbin(x_km, y_km, percent, reduce_C_function=np.sum, cmap="YlOrBr", **grid))
            draw_streets(axes, city, f"{title}: {source.lower()}")
        highest = max(layer.get_array().max() for layer in layers)
        for layer in layers:
            layer.set_clim(0, highest)
        figure.colorbar(layers[0], ax=row_plots, shrink=0.5, label="% of orders")
    return svg(figure)
