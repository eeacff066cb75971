"""The page of one run, and that of a comparison."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from waimai.model.metrics.inequality import gini
from waimai.reports.page import (
    COLOURS,
    document,
    panels,
    paragraph,
    place,
    section,
    short,
    side_by_side,
    svg,
    table,
    tiles,
)
from waimai.reports.pictures import hourly_pay, pictures
from waimai.reports.words import number
from waimai.scenarios.config.schema import flattened
from waimai.scenarios.experiments.compare import Comparison
from waimai.scenarios.results.result import Result

COMPARED = {
    "reward": ("Reward", ",.0f"),
    "pay": ("Paid to couriers", ",.0f"),
    "delivered": ("Orders delivered", ",.1f"),
    "lost": ("Orders lost", ",.1f"),
    "late": ("Orders late", ",.1f"),
    "delivery_min": ("Minutes to the door", ".2f"),
    "delivery_p90_min": ("Minutes, 90th percentile", ".2f"),
    "cost_per_order": ("Cost of an order", ",.2f"),
    "refusals": ("Offers refused", ",.1f"),
    "utilisation": ("Couriers' time at work", ".1%"),
    "couriers": ("Couriers", ",.0f"),
}
OF_QUESTS = {
    "quests_won": ("Quests won", ",.1f"),
    "bonus": ("Bonuses paid", ",.0f"),
    "completed": ("Followers who won", ".1%"),
    "supply_hours": ("Hours in the market", ",.1f"),
    "earnings_per_hour": ("Earnings an hour", ",.2f"),
    "follower_earnings_per_hour": ("Followers' earnings an hour", ",.2f"),
}
UNSHOWN = ("description", "provenance.", "presets.", "train.", "options.", "study.")
PLOTTED = ("reward", "lost", "late", "delivery_min")


def run_page(result: Result) -> str:
    summary, scenario = result.summary, result.scenario

    def of(key: str, style: str = ",.0f") -> str:
        return number(summary[key], style)

    money, unequal = summary["currency"], gini(hourly_pay(result))
    headline = [
        ("Reward", of("reward"), money),
        ("Delivered", of("delivered"), f"of {of('orders')} orders; {of('lost')} lost"),
        ("On time", of("on_time_share", ".1%"), f"of orders placed; {of('late')} late"),
        ("Minutes to the door", of("delivery_min", ".1f"), f"nine in ten within {of('delivery_p90_min', '.1f')}"),
        ("Paid to couriers", of("pay"), f"{money}; {of('cost_per_order', '.2f')} an order"),
        ("Offers refused", of("refusals"), f"of {of('offers')}"),
        (
            "Couriers' time at work",
            of("utilisation", ".0%"),
            f"{of('orders_per_courier_hour', '.1f')} orders an hour each",
        ),
        ("Gini of hourly pay", number(unequal, ".2f"), "among those at work"),
    ]
    if scenario.quest.edges:
        headline.append(("Quests won", of("quests_won"), f"for {of('bonus')} {money} in bonuses"))
    return document(
        f"A run under {short(summary['policy'])}",
        paragraph(scenario.description),
        paragraph(
            f"{of('couriers')} couriers for {scenario.minutes:g} minutes from {scenario.start_time}, on "
            f"{place(summary['map'])}. Regime {scenario.privacy.regime}: {of('withhold_share', '.0%')} withhold and "
            f"{of('stay_home_share', '.0%')} stay home. Seed {summary['seed']}, waimai {summary['version']}."
        ),
        tiles(headline),
        pictures({"": result}),
    )


def comparison_page(comparison: Comparison) -> str:
    arms, seeds = comparison.summary["arms"], comparison.summary["seeds"]
    maps = " and ".join(dict.fromkeys(place(arm["map"]) for arm in arms))
    money = " and ".join(dict.fromkeys(arm["currency"] for arm in arms))
    has_quest = any(scenario.quest.edges for scenario in comparison.scenarios.values())
    return document(
        f"{arms[1]['label']} against {arms[0]['label']}" if len(arms) == 2 else f"{len(arms)} arms compared",
        *map(paragraph, dict.fromkeys(scenario.description for scenario in comparison.scenarios.values())),
        paragraph(
            f"Seeds {seeds[0]} to {seeds[-1]}, on {maps}. Money is in {money}. waimai {comparison.summary['version']}."
        ),
        _settings(comparison),
        section(
            f"Differences from {arms[0]['label']}",
            f"Means of {len(seeds)} paired differences, with 95% intervals. The table gives each below the arm's own "
            "mean, in bold if its interval leaves out zero.",
            _intervals(comparison),
            side_by_side(comparison.differences, "arm", COMPARED | (OF_QUESTS if has_quest else {})),
        ),
        pictures(comparison.first_runs, f"Seed {seeds[0]} alone. ") if comparison.first_runs else "",
    )


def _settings(comparison: Comparison) -> str:
    arms = [flattened(scenario.to_dict()) for scenario in comparison.scenarios.values()]
    keys = [key for key in dict.fromkeys(key for arm in arms for key in arm) if not key.startswith(UNSHOWN)]
    rows = [[key, *_told([arm.get(key, "") for arm in arms])] for key in keys]
    differing = pd.DataFrame([row for row in rows if len(set(row[1:])) > 1], columns=["", *comparison.scenarios])
    return section("What differs", "", table(differing))


def _told(values: list[Any]) -> list[str]:
    """A long list would push the other arms off the page."""
    long = list(dict.fromkeys(str(value) for value in values if isinstance(value, list) and len(str(value)) > 40))
    return [
        f"list {long.index(str(value)) + 1}, of {len(value)} entries" if str(value) in long else short(str(value))
        for value in values
    ]


def _intervals(comparison: Comparison) -> str:
    labels = list(comparison.scenarios)[1:]
    figure, plots = panels(len(PLOTTED), height=0.9 + 0.35 * len(labels), sharey=True)
    for axes, name in zip(plots, PLOTTED, strict=True):
        rows = comparison.differences[comparison.differences.figure == name]
        for at, (row, colour) in list(enumerate(zip(rows.itertuples(), cycle(COLOURS))))[1:]:
            axes.errorbar(
                row.difference,
                at,
                xerr=np.nan_to_num(row.high - row.difference),
                fmt="o",
                color=colour,
                ms=4,
                capsize=4,
            )
        axes.axvline(0, color="#999999", linewidth=1)
        axes.set(title=COMPARED[name][0], ylim=(len(labels) + 0.6, 0.4))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.spines["left"].set_visible(False)
        axes.tick_params(left=False)
    plots[0].set_yticks(range(1, len(labels) + 1), labels)
    return svg(figure)
