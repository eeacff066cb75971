"""The page of a comparison."""

from itertools import chain
from typing import Any

import pandas as pd
from rich.cells import cell_len

from waimai.reports.charts import TICK_LETTERS, Axis, Estimate, chart_grid, interval_chart
from waimai.reports.markup import caution, differences_table, document, paragraph, section, table
from waimai.reports.metric_labels import PLOTTED_METRICS, QUEST_METRICS, RUN_METRICS, describe_undefined, shown_metrics
from waimai.reports.money import profit_and_reward
from waimai.reports.run_charts import run_sections
from waimai.reports.series import Series, distinct_series
from waimai.reports.streets import map_name
from waimai.reports.week import week_sections
from waimai.reports.words import short_names
from waimai.scenarios.config.differences import settings_by_key
from waimai.scenarios.experiments.comparison import Comparison
from waimai.scenarios.results.result import Result, WeekResult

# Keys that begin so have no bearing on a run.
HIDDEN_SETTINGS = ("description", "provenance.", "presets.", "train.", "options.", "study.")
MAX_LIST_CHARACTERS = 40  # A longer list would push the other arms off the page.
MOST_LONG_HEADERS = 3


def comparison_page(comparison: Comparison) -> str:
    """What differs between the arms, their paired differences, and the charts of the first seed, as an HTML page."""
    arms = comparison.summary["arms"]
    seeds = comparison.summary["seeds"]
    title = f"{arms[1]['label']} against {arms[0]['label']}" if len(arms) == 2 else f"{len(arms)} arms compared"
    descriptions = dict.fromkeys(scenario.description for scenario in comparison.scenarios.values())
    maps = " and ".join(dict.fromkeys(map_name(arm["map"]) for arm in arms))
    currencies = " and ".join(dict.fromkeys(arm["currency"] for arm in arms))
    version = comparison.summary["version"]
    series, brief_names = _name_arms(list(comparison.scenarios))
    headers = brief_names if len(arms) > MOST_LONG_HEADERS else {label: series[label].label for label in series}

    parts = [paragraph(description) for description in descriptions]
    parts.append(paragraph(f"Seeds {seeds[0]} to {seeds[-1]}, on {maps}. Money is in {currencies}. waimai {version}."))
    parts.append(section("What differs", "", table(_differing_settings(comparison, series))))
    parts.append(_differences_section(comparison, series, brief_names, headers))
    preface = f"Seed {seeds[0]} alone. "
    first_runs = {series[label]: run for label, run in comparison.first_runs.items()}
    if runs := {arm: run for arm, run in first_runs.items() if isinstance(run, Result)}:
        parts.append(run_sections(runs, preface))
    if weeks := {arm: run for arm, run in first_runs.items() if isinstance(run, WeekResult)}:
        parts.append(week_sections(weeks, preface))
    return document(title, *parts)


def _name_arms(labels: list[str]) -> tuple[dict[str, Series], dict[str, str]]:
    """Each arm's series, and a name that fits an axis. If a label is too long for that, all arms are numbered."""
    is_numbered = any(cell_len(label) > TICK_LETTERS for label in labels)
    brief_names = {label: f"Arm {number}" if is_numbered else label for number, label in enumerate(labels, 1)}
    full_names = [f"{brief_names[label]} ({label})" if is_numbered else label for label in labels]
    return dict(zip(labels, distinct_series(full_names), strict=True)), brief_names


def _differing_settings(comparison: Comparison, series: dict[str, Series]) -> pd.DataFrame:
    """Each arm's value of each key on which the arms disagree. Whichever of the two are more have the rows."""
    settings_by_arm = [settings_by_key(scenario) for scenario in comparison.scenarios.values()]
    differing = {}
    for key in dict.fromkeys(chain.from_iterable(settings_by_arm)):
        texts = _setting_texts([settings.get(key, "") for settings in settings_by_arm])
        if len(set(texts)) > 1 and not key.startswith(HIDDEN_SETTINGS):
            differing[key] = texts
    by_arm = pd.DataFrame(differing, index=[arm.label for arm in series.values()])
    rows = by_arm.T if len(differing) > len(series) else by_arm
    return rows.reset_index(names="", allow_duplicates=True)


def _setting_texts(values: list[Any]) -> list[str]:
    """Each arm's value of one key, as text. Long lists are numbered instead, and equal ones get the same number."""
    short = short_names(value for value in values if isinstance(value, str))
    list_numbers: dict[str, int] = {}
    texts = []
    for value in values:
        text = str(value)
        if isinstance(value, list) and len(text) > MAX_LIST_CHARACTERS:
            list_number = list_numbers.setdefault(text, len(list_numbers) + 1)
            texts.append(f"list {list_number}, of {len(value)} entries")
        else:
            texts.append(short.get(text, text))
    return texts


def _differences_section(
    comparison: Comparison, series: dict[str, Series], brief_names: dict[str, str], headers: dict[str, str]
) -> str:
    differences = comparison.differences
    scenarios = comparison.scenarios.values()
    has_quest = any(scenario.quest.edges for scenario in scenarios)
    metrics = shown_metrics(RUN_METRICS | QUEST_METRICS if has_quest else RUN_METRICS, differences)
    pay_weights = {scenario.reward.pay for scenario in scenarios}
    baseline, *others = series

    charts = []
    for metric in PLOTTED_METRICS:
        rows = differences[differences.figure == metric].iloc[1:]
        estimates = [
            Estimate(series[row.arm].label, series[row.arm], row.difference, row.low, row.high)
            for row in rows.itertuples()
        ]
        names = [brief_names[label] for label in others]
        values = Axis(style="+,.2f", includes=(0,))
        charts.append(interval_chart(RUN_METRICS[metric].title, estimates, values, names=names))
    return section(
        f"Differences from {series[baseline].label}",
        f"Means of {len(comparison.summary['seeds'])} paired differences, with 95% intervals. The table gives each "
        "below the arm's own mean, in bold if its interval leaves out zero.",
        chart_grid(charts),
        differences_table(differences.assign(arm=differences.arm.map(headers)), "arm", metrics),
        caution(describe_undefined(comparison.runs, comparison.runs.arm, metrics)),
        paragraph(profit_and_reward(pay_weights.pop() if len(pay_weights) == 1 else None)),
    )
