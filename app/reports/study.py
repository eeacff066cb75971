"""The page of a study."""

from typing import Any

import pandas as pd

from waimai.reports.markup import caution, differences_table, document, paragraph, section, table
from waimai.reports.metric_labels import STUDY_METRICS
from waimai.reports.plotting import COLOURS, subplots, svg
from waimai.reports.streets import map_name
from waimai.reports.training_seeds import spread_table
from waimai.reports.words import short_name
from waimai.scenarios.config.study import StudyConfig
from waimai.scenarios.experiments.study.study import Study

CHOICE_COLOURS = {"share": "#0072b2", "withhold": "#d55e00", "stay_home": "#777777"}
DECILE_METRICS = ("price", "pay_per_hour", "surplus_per_hour", "offers_per_hour", "refused_share")
WHOLE_FLEET = 0  # In the table of regret, the `decile` of the row for all couriers.


def study_page(study: Study) -> str:
    """A section for each of a study's tables, as an HTML page."""
    tables = study.tables
    regret = tables["regret"]
    span = study.summary.get("settle_episodes", StudyConfig().settle_episodes)  # An older study's summary lacks it.
    return document(
        "What a privacy law does to this market",
        _introduction(study.summary),
        section(
            "The regimes",
            f"Means over {len(study.summary['seeds'])} paired seeds. Below each is its difference from the first "
            f"regime, with the 95% interval, in bold if that leaves out zero. {_what_intervals_cover(study.summary)}",
            differences_table(tables["regimes"], "regime", STUDY_METRICS),
        ),
        _claims_section(tables["claims"]),
        _training_seeds_section(tables),
        section(
            "Did the choices settle?",
            f"“Moved” is the largest change in a share between the last two {span}-episode means. The errors are the "
            f"earnings model's over the last {span} episodes, beside that of predicting each option's mean.",
            _plot_choices(tables["curves"]),
            table(tables["convergence"]),
        ),
        section(
            "Is it an equilibrium?",
            "What a courier would gain, in a shift, by the best other choice for their decile of reservation value. "
            "The choice is picked on some seeds and scored on others, so this is a lower bound, and can be negative.",
            _plot_regret(regret),
            table(regret[regret.decile == WHOLE_FLEET].drop(columns="decile")),
        ),
        section(
            "Who is paid what",
            "Means over the seeds: by choice, and by decile of reservation value from the lowest.",
            table(_without_underscores(tables["choices"], "choice")),
            _plot_deciles(tables["deciles"]),
        ),
        section(
            "Is like work paid alike?",
            "Gaps in price, and in who is offered what first, with 95% intervals.",
            table(_without_underscores(tables["gaps"], "of")),
        ),
        section(
            "What the platform can find out",
            "The error of simple guesses at reservation values, and the share of their variance that each explains, "
            "when the platform starts with trial prices and when it starts cold.",
            table(tables["inference"]),
        ),
    )


def _introduction(summary: dict[str, Any]) -> str:
    setting = (
        f"{summary['description']} Policy {short_name(summary['policy'])} on {map_name(summary['map'])}. "
        f"{summary['couriers']:,} couriers choose by {short_name(summary['choice'])}, against an outside option of "
        f"{summary['outside_per_hour']:g} {summary['currency']} an hour."
    )
    assumptions = "; ".join(f"{key} = {value}" for key, value in summary["assumptions"].items())
    cautions = "".join(caution(text) for text in summary["cautions"])
    return paragraph(setting) + paragraph(assumptions) + cautions


def _what_intervals_cover(summary: dict[str, Any]) -> str:
    if "training_seeds" not in summary:
        return "Intervals cover the luck of a shift, not that of the training."
    seeds = ", ".join(str(seed) for seed in summary["training_seeds"])
    return f"Intervals are over the training seeds ({seeds}), and cover the luck of the training and of a shift."


def _training_seeds_section(tables: dict[str, pd.DataFrame]) -> str:
    if "trainings" not in tables:
        return ""
    spread = spread_table(tables["trainings"], {figure: style for figure, (_, style) in STUDY_METRICS.items()})
    titles = {figure: title for figure, (title, _) in STUDY_METRICS.items()}
    parts = [table(spread.replace({"figure": titles}))]
    if len(tables["platforms"]):
        parts.append(paragraph("The platform's reward on its evaluation episodes, before each stage and at its best."))
        parts.append(table(tables["platforms"]))
    return section(
        "How much the training seed matters",
        "Each training seed's means under the first regime, and the other regimes' differences from those. "
        "“sd” is the standard deviation between the seeds.",
        *parts,
    )


def _without_underscores(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    spaced = [text.replace("_", " ") for text in rows[column]]
    return rows.assign(**{column: spaced})


def _claims_section(claims: pd.DataFrame) -> str:
    if claims.empty:
        return ""
    if "reason" in claims:
        reasons = [f": {reason}" if reason else "" for reason in claims.reason.fillna("")]
        claims = claims.assign(verdict=claims.verdict + reasons)
    verdicts = claims.pivot(index="claim", columns="regime", values="verdict")
    in_first_order = verdicts.loc[claims.claim.unique(), claims.regime.unique()]  # `pivot` sorts them.
    return section(
        "The paper's claims",
        "What Zhao and Li (2025) report of regulation, against the intervals above.",
        table(in_first_order.reset_index()),
    )


def _plot_choices(curves: pd.DataFrame) -> str:
    """For each regime, the share of couriers who make each choice over the training, for each training seed."""
    if curves.empty:
        return ""
    if "training_seed" not in curves:
        curves = curves.assign(training_seed=0)
    figure, plots = subplots(curves.regime.nunique(), sharey=True)
    for axes, (regime, rows) in zip(plots, curves.groupby("regime", sort=False), strict=True):
        for choice, colour in CHOICE_COLOURS.items():
            shares = rows.pivot(index="episode", columns="training_seed", values=choice)
            lines = axes.plot(shares.index, 100 * shares.to_numpy(), color=colour, linewidth=1)
            lines[0].set_label(choice.replace("_", " "))
        axes.set(title=regime, xlabel="episode", ylim=(-2, 102))
    plots[0].set_ylabel("% of couriers")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside right center")
    return svg(figure)


def _plot_regret(regret: pd.DataFrame) -> str:
    figure, plots = subplots(regret.regime.nunique(), sharey=True)
    by_decile = regret[regret.decile != WHOLE_FLEET]
    for axes, (regime, rows) in zip(plots, by_decile.groupby("regime", sort=False), strict=True):
        half_width = (rows.high - rows.regret).fillna(0)
        axes.axhline(0, color="#bbbbbb", linewidth=1)
        axes.errorbar(rows.decile, rows.regret, half_width, fmt="o", color=COLOURS[0], ms=4)
        axes.set(title=regime, xlabel="decile", xticks=range(1, 11))
    plots[0].set_ylabel("regret")
    return svg(figure)


def _plot_deciles(deciles: pd.DataFrame) -> str:
    figure, plots = subplots(len(DECILE_METRICS))
    for axes, metric in zip(plots, DECILE_METRICS, strict=True):
        for (regime, rows), colour in zip(deciles.groupby("regime", sort=False), COLOURS, strict=False):
            axes.plot(rows.decile, rows[metric], ".-", color=colour, label=regime)
        axes.set(title=metric.replace("_", " "), xlabel="decile", xticks=(1, 5, 10))
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return svg(figure)
