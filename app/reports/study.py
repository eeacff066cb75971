"""The page of a study."""

import pandas as pd

from waimai.reports.page import (
    COLOURS,
    caution,
    document,
    panels,
    paragraph,
    place,
    section,
    short,
    side_by_side,
    svg,
    table,
)
from waimai.scenarios.experiments.study.study import Study

FIGURES = {
    "working": ("Couriers at work", ",.1f"),
    "share_share": ("Sharing", ".1%"),
    "withhold_share": ("Withholding", ".1%"),
    "stay_home_share": ("At home", ".1%"),
    "delivered": ("Orders served", ",.1f"),
    "reward": ("Platform's profit", ",.0f"),
    "pay": ("Paid to couriers", ",.0f"),
    "earnings": ("Earnings of one at work", ",.2f"),
    "gini": ("Gini of those earnings", ".3f"),
    "delivery_min": ("Minutes to the door", ".2f"),
    "late": ("Orders late", ",.1f"),
    "late_share": ("Late, of those served", ".2%"),
}
OPTIONS = {"share": ("share", "#0072b2"), "withhold": ("withhold", "#d55e00"), "stay_home": ("stay home", "#777777")}


def study_page(study: Study) -> str:
    summary, tables, regret = study.summary, study.tables, study.tables["regret"]
    return document(
        "What a privacy law does to this market",
        paragraph(
            f"{summary['description']} Policy {short(summary['policy'])} on {place(summary['map'])}. "
            f"{summary['couriers']:,} couriers choose by {short(summary['choice'])}, against an outside option of "
            f"{summary['outside_per_hour']:g} {summary['currency']} an hour."
        ),
        paragraph("; ".join(f"{key} = {value}" for key, value in summary["assumptions"].items())),
        *map(caution, summary["cautions"]),
        section(
            "The regimes",
            f"Means over {len(summary['seeds'])} paired seeds. Below each is its difference from the first regime, "
            "with the 95% interval, in bold if that leaves out zero. Intervals cover the luck of a shift, not that of "
            "the training.",
            side_by_side(tables["regimes"], "regime", FIGURES),
        ),
        _claims(tables["claims"]),
        section(
            "Did the choices settle?",
            "“Moved” is the largest change in a share between the last two 50-episode means. The errors are the "
            "earnings model's over the last 50 episodes, beside that of predicting each option's mean.",
            _curves(tables["curves"]),
            table(tables["convergence"]),
        ),
        section(
            "Is it an equilibrium?",
            "What a courier would gain, in a shift, by the best other choice for their decile of reservation value. "
            "The choice is picked on some seeds and scored on others, so this is a lower bound, and can be negative.",
            _regret(regret),
            table(regret[regret.decile == 0].drop(columns="decile")),
        ),
        section(
            "Who is paid what",
            "Means over the seeds: by choice, and by decile of reservation value from the lowest.",
            table(_spaced(tables["choices"], "choice")),
            _deciles(tables["deciles"]),
        ),
        section(
            "Is like work paid alike?",
            "Gaps in price, and in who is offered what first, with 95% intervals.",
            table(_spaced(tables["gaps"], "of")),
        ),
        section(
            "What the platform can find out",
            "The error of simple guesses at reservation values, and the share of their variance that each explains, "
            "when the platform starts with trial prices and when it starts cold.",
            table(tables["inference"]),
        ),
    )


def _spaced(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    return rows.assign(**{name: [word.replace("_", " ") for word in rows[name]]})


def _claims(claims: pd.DataFrame) -> str:
    if claims.empty:
        return ""
    verdicts = claims.pivot(index="claim", columns="regime", values="verdict")
    return section(
        "The paper's claims",
        "What Zhao and Li (2025) report of regulation, against the intervals above.",
        table(verdicts.loc[claims.claim.unique(), claims.regime.unique()].reset_index()),
    )


def _curves(curves: pd.DataFrame) -> str:
    if curves.empty:
        return ""
    figure, plots = panels(curves.regime.nunique(), sharey=True)
    for axes, (regime, curve) in zip(plots, curves.groupby("regime", sort=False), strict=True):
        for name, (label, colour) in OPTIONS.items():
            axes.plot(curve.episode, 100 * curve[name], color=colour, linewidth=1, label=label)
        axes.set(title=regime, xlabel="episode", ylim=(-2, 102))
    plots[0].set_ylabel("% of couriers")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside right center")
    return svg(figure)


def _regret(regret: pd.DataFrame) -> str:
    figure, plots = panels(regret.regime.nunique(), sharey=True)
    for axes, (regime, rows) in zip(plots, regret[regret.decile > 0].groupby("regime", sort=False), strict=True):
        axes.axhline(0, color="#bbbbbb", linewidth=1)
        axes.errorbar(rows.decile, rows.regret, (rows.high - rows.regret).fillna(0), fmt="o", color="#0072b2", ms=4)
        axes.set(title=regime, xlabel="decile", xticks=range(1, 11))
    plots[0].set_ylabel("regret")
    return svg(figure)


def _deciles(deciles: pd.DataFrame) -> str:
    names = ("price", "pay_per_hour", "surplus_per_hour", "offers_per_hour", "refused_share")
    figure, plots = panels(len(names), sharey=False)
    for axes, name in zip(plots, names, strict=True):
        for (regime, rows), colour in zip(deciles.groupby("regime", sort=False), COLOURS, strict=False):
            axes.plot(rows.decile, rows[name], ".-", color=colour, label=regime)
        axes.set(title=name.replace("_", " "), xlabel="decile", xticks=(1, 5, 10))
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return svg(figure)
