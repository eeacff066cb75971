"""The picture of the learning curves of several trainings, with bands over their seeds."""

from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

TRAINED_COLOUR = "#0072b2"
BASELINE_COLOUR = "#555555"
TEST_COLOUR = "#d55e00"
TEST_OFFSET = 1.06  # The test is drawn at this multiple of the last episode, clear of the curve.


def draw_curves(curves: pd.DataFrame, evaluations: pd.DataFrame, summary: dict[str, Any]) -> Figure:
    """Draw the evaluations and, if the baseline has played their worlds, their differences from it.

    The arguments are the attributes of a `Trainings`.
    """
    is_paired = curves.baseline.notna().all()
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = figure.subplots(1, 2 if is_paired else 1, squeeze=False)[0]

    scores = panels[0]
    scores.set_title(f"Evaluations: {summary['figure']}" if is_paired else "Evaluations")
    _draw_band(scores, evaluations, curves, "score", ("score_low", "score_high"))
    if is_paired:
        baseline = summary["baseline"]
        scores.axhline(curves.baseline.iloc[0], color=BASELINE_COLOUR, linestyle="--", label=baseline)
        differences = panels[1]
        differences.set_title(f"Difference from {baseline}, on the same worlds")
        _draw_band(differences, evaluations, curves, "difference", ("low", "high"))
        differences.axhline(0, color=BASELINE_COLOUR, linestyle="--")
        _draw_test(differences, summary)

    for axes in panels:
        axes.set_xlabel("episode")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    by_label: dict[str, Artist] = {}
    for axes in panels:
        handles, labels = axes.get_legend_handles_labels()
        by_label.update(zip(labels, handles, strict=True))
    figure.legend(
        list(by_label.values()), list(by_label), loc="outside lower center", ncols=len(by_label), frameon=False
    )
    return figure


def _draw_band(axes: Any, evaluations: pd.DataFrame, curves: pd.DataFrame, column: str, ends: tuple[str, str]) -> None:
    """Draw one column: each training's own curve, their mean, and the interval between the columns `ends`."""
    trainings = evaluations.groupby("seed")
    for _, rows in trainings:
        axes.plot(rows.episode, rows[column], color=TRAINED_COLOUR, linewidth=0.6, alpha=0.6, label="one training")
    axes.plot(
        curves.episode, curves[column], ".-", color=TRAINED_COLOUR, linewidth=2, label=f"mean of {len(trainings)}"
    )
    low, high = ends
    axes.fill_between(
        curves.episode, curves[low], curves[high], color=TRAINED_COLOUR, alpha=0.15, linewidth=0, label="95% interval"
    )


def _draw_test(axes: Any, summary: dict[str, Any]) -> None:
    test = summary["test"]
    position = TEST_OFFSET * max(summary["episodes"], 1)
    half_width = test["high"] - test["difference"]
    label = "best weights, on fresh worlds"
    axes.errorbar(position, test["difference"], yerr=half_width, fmt="o", color=TEST_COLOUR, capsize=4, label=label)
