"""The page of a sweep. An axis is one of the things that a sweep varies: the scenario, the policy or a setting."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from waimai.reports.markup import caution, document, paragraph, section, table
from waimai.reports.metric_labels import PLOTTED_METRICS, QUEST_METRICS, RUN_METRICS
from waimai.reports.plotting import COLOURS, subplots, svg
from waimai.reports.streets import map_name
from waimai.reports.words import interval, short_name
from waimai.scenarios.experiments.sweep.tables import Sweep

MAX_PLOT_ROWS = 16


def sweep_page(sweep: Sweep) -> str:
    """A sweep's failures, and plots and a table of its means, as an HTML page."""
    summary = sweep.summary
    maps = " and ".join(map_name(described) for described in summary["maps"])
    size = f"{len(sweep.runs):,} runs on {len(summary['seeds'])} seeds"
    parts = [paragraph(f"{summary['description']} {size}, in {maps}.")]
    if len(sweep.failures):
        alike = sweep.failures.groupby([*summary["axes"], "error"], sort=False)
        counted = alike.size().rename("seeds").reset_index()
        parts.append(caution(f"{len(sweep.failures):,} cells failed, and are in no mean."))
        parts.append(table(counted.astype(str)))
    if len(sweep.means):
        varied = [axis for axis in summary["axes"] if axis != "policy" and sweep.runs[axis].nunique() > 1]
        of_means = "Means over the seeds, with 95% intervals."
        of_differences = "Differences are from the first policy, seed by seed. means.csv has every figure."
        parts.append(section("What the settings do", of_means, _plot_means(sweep.means, varied)))
        parts.append(section("In figures", f"{of_means} {of_differences}", table(headlines(summary))))
    return document(f"Sweep: {summary['name']}", *parts)


def headlines(summary: dict[str, Any]) -> pd.DataFrame:
    """The main metrics as text, with a row for each combination of the axes. `summary` is what sweep.json holds."""
    means = summary["means"]
    varied = [axis for axis in summary["axes"] if _takes_several_values(axis, means)] or ["policy"]
    has_quest = any(mean["figure"] == "completed" and mean["mean"] is not None for mean in means)
    shown = (*PLOTTED_METRICS, "bonus", "completed") if has_quest else PLOTTED_METRICS
    labels = RUN_METRICS | QUEST_METRICS

    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for mean in means:
        metric = mean["figure"]
        if metric not in shown:
            continue
        combination = tuple(str(mean[axis]) for axis in varied)
        row = rows.setdefault(combination, dict(zip(varied, combination, strict=True)))
        style = labels[metric].style
        row[metric] = interval(mean["mean"], mean["high"], style)
        if metric == "reward" and "policy" in varied:
            row["policy"] = short_name(mean["policy"])
            difference = interval(mean["difference"], mean["difference_high"], f"+{style}")
            row["reward difference"] = "" if mean["policy"] == summary["baseline"] else difference
    return pd.DataFrame(rows.values()).fillna("-")


def _takes_several_values(axis: str, means: list[dict[str, Any]]) -> bool:
    return len({mean[axis] for mean in means}) > 1


def _plot_means(means: pd.DataFrame, varied: list[str]) -> str:
    """A column of plots for each metric, and a line for each policy.

    The first varied setting is the x axis. Each combination of the other varied axes has a row of plots.
    """
    settings_first = sorted(varied, key=lambda axis: axis == "scenario")
    x_axis, *row_axes = settings_first or ["policy"]
    groups = list(means.groupby(row_axes, sort=False)) if row_axes else [((), means)]
    policies = list(dict.fromkeys(means["policy"]))
    levels = list(dict.fromkeys(means[x_axis]))

    columns = len(PLOTTED_METRICS)
    figure, plots = subplots(columns, min(len(groups), MAX_PLOT_ROWS), row_height=2.5, sharey="col")
    for row, (values, group) in enumerate(groups[:MAX_PLOT_ROWS]):
        row_plots = plots[row * columns : (row + 1) * columns]
        for axes, metric in zip(row_plots, PLOTTED_METRICS, strict=True):
            _plot_metric(axes, group[group.figure == metric], policies, x_axis, levels)
            axes.set(title=RUN_METRICS[metric].title, xlabel=x_axis)
        settings = [f"{axis} = {str(value)[:30]}" for axis, value in zip(row_axes, values, strict=True)]
        row_plots[0].set_ylabel("\n".join(settings))

    handles = [Line2D([], [], color=colour, marker="o") for _, colour in zip(policies, cycle(COLOURS))]
    texts = [f" {short_name(policy)}" for policy in policies]
    figure.legend(handles, texts, loc="outside upper left", ncols=min(len(handles), 5))
    if len(groups) > MAX_PLOT_ROWS:
        return svg(figure) + caution(f"These are the first {MAX_PLOT_ROWS} of {len(groups)} combinations.")
    return svg(figure)


def _plot_metric(axes: Any, means: pd.DataFrame, policies: list[str], x_axis: str, levels: list[Any]) -> None:
    """One metric's means and intervals. `levels` are the values of `x_axis`, which are joined by lines if numbers."""
    is_numeric = all(isinstance(level, int | float) and not isinstance(level, bool) for level in levels)
    for position, (policy, colour) in enumerate(zip(policies, cycle(COLOURS))):
        rows = means[means.policy == policy]
        # Each policy is moved a little to the side, so that the intervals do not hide one another.
        from_middle = position - (len(policies) - 1) / 2
        offset = 0.0 if x_axis == "policy" else 0.3 * from_middle / len(policies)
        if is_numeric:
            rows = rows.sort_values(x_axis)
            x = rows[x_axis] + offset * np.ptp(levels) / 8
        else:
            x = rows[x_axis].map(levels.index) + offset
        half_width = (rows.high - rows["mean"]).fillna(0)
        axes.errorbar(x, rows["mean"], half_width, fmt="o-" if is_numeric else "o", color=colour, ms=4)
    if not is_numeric:
        names = [short_name(str(level))[:18] for level in levels]
        axes.set_xticks(range(len(levels)), names, rotation=20, ha="right")
