"""A study as one HTML page that needs nothing else. All text from users' files is escaped."""

import io
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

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
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2.2rem 0 .2rem } h3 { margin: 1.4rem 0 .2rem } p { color: #444; margin: .2rem 0 .8rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums } svg { width: 100%; height: auto }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #ddd; text-align: right; vertical-align: top }
td { white-space: nowrap } .text { text-align: left }
small { display: block; color: #666 } small.clear { color: #1c1c1c; font-weight: 600 }
"""


def write_report(path: Path, summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
    found, seeds = summary["map"], len(summary["seeds"])
    place = "a GENERATED city" if found["generated"] else f"{found['name']} (© OpenStreetMap contributors)"
    regret = tables["regret"].assign(decile=tables["regret"].decile.astype(object).replace(0, "all"))
    parts = [
        "<h1>What a privacy law does to this market</h1>",
        _paragraph(
            f"{summary['description']} Policy {Path(summary['policy']).name} on {place}. "
            f"{summary['couriers']:,} couriers choose by "
            f"{Path(summary['choice']).name}, against an outside option of {summary['outside_per_hour']:g} "
            f"{summary['currency']} an hour."
        ),
        _section(
            "The regimes",
            f"Means over {seeds} paired seeds. Below each is its difference from the first regime, with the 95% "
            "interval, in bold if that leaves out zero. Intervals cover the luck of a shift, not that of the training.",
            _side_by_side(tables["regimes"]),
        ),
        _claims(tables["claims"]),
        _section(
            "Did the choices settle?",
            "“Moved” is the largest change in a share between the last two 50-episode means. The errors are the "
            "earnings model's over the last 50 episodes, beside that of predicting each option's mean.",
            _curves(tables["curves"]) + _table(tables["convergence"]),
        ),
        _section(
            "Is it an equilibrium?",
            "What a courier would gain, in a shift, by the best other choice for their decile of reservation value. "
            "The choice is picked on some seeds and scored on others, so luck can make it negative.",
            _regret(tables["regret"]) + _table(regret[regret.decile == "all"].drop(columns="decile")),
        ),
        _section("Who is paid what", "Means over the seeds, by choice.", _table(tables["choices"])),
        _section("", "By decile of reservation value, from the lowest.", _deciles(tables["deciles"])),
        _section(
            "Is like work paid alike?",
            "Gaps in price, and in who is offered what first, with 95% intervals.",
            _table(tables["gaps"]),
        ),
        _section(
            "What the platform can find out",
            "The error of simple guesses at reservation values, and the share of their variance that each explains, "
            "when the platform starts with trial prices and when it starts cold.",
            _table(tables["inference"]),
        ),
    ]
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><style>{STYLE}</style>'
    path.write_text(
        f'<!doctype html><html lang="en">{head}<title>Privacy study</title>{"".join(parts)}</html>', "utf-8"
    )


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _section(title: str, text: str, body: str) -> str:
    return f"<h2>{title}</h2>{_paragraph(text)}{body}"


def _number(value: float | None, style: str) -> str:
    return "–" if pd.isna(value) else format(value, style.replace("+", "+z") if "+" in style else f"z{style}")


def _side_by_side(regimes: pd.DataFrame) -> str:
    names, rows = list(dict.fromkeys(regimes.regime)), []
    for figure, (title, style) in FIGURES.items():
        cells = []
        for row in regimes[regimes.figure == figure].itertuples():
            difference, low, high = (_number(value, f"+{style}") for value in (row.difference, row.low, row.high))
            kind = "clear" if row.low * row.high > 0 else "unclear"
            below = "" if row.regime == names[0] else f'<small class="{kind}">{difference} ({low} to {high})</small>'
            cells.append(f"<td>{_number(row.mean, style)}{below}</td>")
        rows.append(f'<tr><td class="text">{title}</td>{"".join(cells)}</tr>')
    return f"<table><tr><th></th>{''.join(f'<th>{name}</th>' for name in names)}</tr>{''.join(rows)}</table>"


def _claims(claims: pd.DataFrame) -> str:
    if claims.empty:
        return ""
    verdicts = claims.pivot(index="claim", columns="regime", values="verdict")
    return _section(
        "The paper's claims",
        "What Zhao and Li (2025) report of regulation, against the intervals above.",
        _table(verdicts.loc[claims.claim.unique(), claims.regime.unique()].reset_index()),
    )


def _table(table: pd.DataFrame) -> str:
    def cell(name: str, value: Any) -> str:
        if isinstance(value, str):
            return f'<td class="text">{escape(value.replace("_", " "))}</td>'
        share = name.endswith("_share") or name in ("moved", "mape")
        style = ".1%" if share else ",.0f" if name in ("episodes", "couriers", "working") else ",.3f"
        return f"<td>{_number(value, ',.2f' if name.endswith('hour') or 'mse' in name else style)}</td>"

    if table.empty:
        return "<p>Nothing to show.</p>"
    kinds = {name: "text" if isinstance(table[name].iloc[0], str) else "number" for name in table}
    head = "".join(f'<th class="{kind}">{name.replace("_", " ")}</th>' for name, kind in kinds.items())
    rows = ("".join(cell(*item) for item in row.items()) for row in table.to_dict("records"))
    return f"<table><tr>{head}</tr>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _panels(count: int, *, share_y: bool) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(10, 2.7), layout="constrained")
    panels = list(figure.subplots(1, count, sharey=share_y, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _curves(curves: pd.DataFrame) -> str:
    if curves.empty:
        return ""
    figure, panels = _panels(curves.regime.nunique(), share_y=True)
    for axes, (regime, curve) in zip(panels, curves.groupby("regime", sort=False), strict=True):
        for name, (label, colour) in OPTIONS.items():
            axes.plot(curve.episode, 100 * curve[name], color=colour, linewidth=1, label=label)
        axes.set(title=regime, xlabel="episode", ylim=(-2, 102))
    panels[0].set_ylabel("% of couriers")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return _svg(figure)


def _regret(regret: pd.DataFrame) -> str:
    figure, panels = _panels(regret.regime.nunique(), share_y=True)
    for axes, (regime, rows) in zip(panels, regret[regret.decile > 0].groupby("regime", sort=False), strict=True):
        axes.axhline(0, color="#bbbbbb", linewidth=1)
        axes.errorbar(rows.decile, rows.regret, (rows.high - rows.regret).fillna(0), fmt="o", color="#0072b2", ms=4)
        axes.set(title=regime, xlabel="decile", xticks=range(1, 11))
    panels[0].set_ylabel("regret")
    return _svg(figure)


def _deciles(deciles: pd.DataFrame) -> str:
    names = ("price", "pay_per_hour", "surplus_per_hour", "offers_per_hour", "refused_share")
    figure, panels = _panels(len(names), share_y=False)
    for axes, name in zip(panels, names, strict=True):
        for (regime, rows), colour in zip(
            deciles.groupby("regime", sort=False), ("#0072b2", "#009e73", "#d55e00"), strict=False
        ):
            axes.plot(rows.decile, rows[name], ".-", color=colour, label=regime)
        axes.set(title=name.replace("_", " "), xlabel="decile", xticks=(1, 5, 10))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return _svg(figure)


def _svg(figure: Figure) -> str:
    with rc_context({"svg.hashsalt": "waimai"}), io.StringIO() as text:
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return text.getvalue()[text.getvalue().index("<svg") :]
