"""The page of a sweep."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from waimai.reports.page import COLOURS, caution, document, panels, paragraph, place, section, short, svg, table
from waimai.reports.run import COMPARED, OF_QUESTS, PLOTTED
from waimai.reports.words import interval
from waimai.scenarios.experiments.sweep.sweep import Sweep

MOST_ROWS = 16  # Of plots.


def sweep_page(sweep: Sweep) -> str:
    summary, means = sweep.summary, sweep.means
    varied = [axis for axis in summary["axes"] if axis != "policy" and sweep.runs[axis].nunique() > 1]
    places = " and ".join(map(place, summary["maps"]))
    parts = [
        paragraph(f"{summary['description']} {len(sweep.runs):,} runs on {len(summary['seeds'])} seeds, in {places}.")
    ]
    if len(sweep.failures):
        failures = sweep.failures.groupby([*summary["axes"], "error"], sort=False).size().rename("seeds").reset_index()
        parts += [caution(f"{len(sweep.failures):,} cells failed, and are in no mean."), table(failures.astype(str))]
    if len(means):
        text = "Means over the seeds, with 95% intervals."
        parts += [section("What the settings do", text, *_plots(means, varied))]
        text += " Differences are from the first policy, seed by seed. means.csv has every figure."
        parts += [section("In figures", text, table(headlines(sweep.summary)))]
    return document(f"Sweep: {summary['name']}", *parts)


def headlines(summary: dict[str, Any]) -> pd.DataFrame:
    """A row of text for each combination."""
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    means = summary["means"]
    axes = [axis for axis in summary["axes"] if len({mean[axis] for mean in means}) > 1] or ["policy"]
    has_quest = any(mean["figure"] == "completed" and mean["mean"] is not None for mean in means)
    for mean in means:
        if (name := mean["figure"]) in PLOTTED + ("bonus", "completed") * has_quest:
            labels = {axis: short(str(mean[axis])) if axis == "policy" else str(mean[axis]) for axis in axes}
            row, style = (
                rows.setdefault(tuple(str(mean[axis]) for axis in axes), labels),
                (COMPARED | OF_QUESTS)[name][1],
            )
            row[name] = interval(mean["mean"], mean["high"], style)
            if name == "reward" and "policy" in axes:
                same = mean["policy"] == summary["baseline"]
                row["reward difference"] = (
                    "" if same else interval(mean["difference"], mean["difference_high"], f"+{style}")
                )
    return pd.DataFrame(rows.values()).fillna("-")


def _plots(means: pd.DataFrame, varied: list[str]) -> list[str]:
    """The first varied setting runs along the plots, and each combination of the others has a row of them."""
    along, *across = sorted(varied, key=lambda axis: axis == "scenario") or ["policy"]
    groups = list(means.groupby(across, sort=False)) if across else [((), means)]
    policies, levels = (list(dict.fromkeys(means[axis])) for axis in ("policy", along))
    numeric = all(isinstance(level, int | float) and not isinstance(level, bool) for level in levels)
    figure, plots = panels(len(PLOTTED), min(len(groups), MOST_ROWS), 2.5, sharey="col")
    for row, (values, group) in enumerate(groups[:MOST_ROWS]):
        for axes, name in zip(plots[row * len(PLOTTED) :], PLOTTED, strict=False):
            for at, (policy, colour) in enumerate(zip(policies, cycle(COLOURS))):
                line = group[(group.policy == policy) & (group.figure == name)]
                line = line.sort_values(along) if numeric else line
                shift = 0.3 * (at - (len(policies) - 1) / 2) / len(policies) * (along != "policy")
                x = line[along] + shift * np.ptp(levels) / 8 if numeric else line[along].map(levels.index) + shift
                axes.errorbar(
                    x,
                    line["mean"],
                    (line.high - line["mean"]).fillna(0),
                    fmt="o-" if numeric else "o",
                    color=colour,
                    ms=4,
                )
            if not numeric:
                axes.set_xticks(
                    range(len(levels)), [short(str(level))[:18] for level in levels], rotation=20, ha="right"
                )
            axes.set(title=COMPARED[name][0], xlabel=along)
        label = "\n".join(f"{axis} = {str(value)[:30]}" for axis, value in zip(across, values, strict=True))
        plots[row * len(PLOTTED)].set_ylabel(label)
    keys = [Line2D([], [], color=colour, marker="o") for _, colour in zip(policies, cycle(COLOURS))]
    figure.legend(keys, [f" {short(policy)}" for policy in policies], loc="outside upper left", ncols=min(len(keys), 5))
    more = [caution(f"These are the first {MOST_ROWS} of {len(groups)} combinations.")] * (len(groups) > MOST_ROWS)
    return [svg(figure), *more]
