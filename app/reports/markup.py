"""The HTML parts of a report. Each function escapes the plain text that it is given, and returns HTML."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any, NamedTuple

import pandas as pd

from waimai.model.words import number
from waimai.reports.metric_labels import MetricLabel

# Tells a report, which may be replaced, from a file of the user's.
GENERATOR_TAG = '<meta name="generator" content="waimai">'
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem }
h1 { margin: 0; line-height: 1.2; overflow-wrap: anywhere } h2 { margin: 2.2rem 0 .2rem }
p { color: #444; margin: .3rem 0 .8rem; overflow-wrap: anywhere } svg { width: 100%; height: auto }
.caution { border-left: 4px solid #e69f00; background: #fdf6e6; padding: .4rem .8rem; color: inherit }
.scroll { overflow-x: auto } table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #ddd; text-align: right; vertical-align: top }
td { white-space: nowrap } .text { text-align: left }
small { display: block; color: #666 } small.clear { color: #1c1c1c; font-weight: 600 }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(13rem, 1fr)); gap: .7rem; margin: 1.2rem 0 }
.tiles div { background: #f3f5f7; border-radius: 8px; padding: .6rem .9rem }
.tiles b { display: block; font-size: 1.7rem }
"""


class Tile(NamedTuple):
    """One headline figure, with a title above it and a remark below."""

    title: str
    value: str
    remark: str


def document(title: str, *parts: str) -> str:
    """A whole page. `parts` are HTML."""
    viewport = '<meta name="viewport" content="width=device-width">'
    head = f'<meta charset="utf-8">{GENERATOR_TAG}{viewport}<style>{STYLE}</style><title>{escape(title)}</title>'
    body = f"<h1>{escape(title)}</h1>{''.join(parts)}"
    return f'<!doctype html><html lang="en">{head}{body}</html>'


def section(title: str, text: str, *parts: str) -> str:
    """A heading and a paragraph, followed by `parts`, which are HTML."""
    return f"<h2>{escape(title)}</h2>{paragraph(text)}{''.join(parts)}"


def paragraph(text: str) -> str:
    """An ordinary paragraph."""
    return f"<p>{escape(text)}</p>"


def caution(text: str) -> str:
    """A paragraph that stands out as a warning."""
    return f'<p class="caution">{escape(text)}</p>'


def tiles(items: Iterable[Tile]) -> str:
    """A grid of headline figures."""
    parts = [
        f"<div>{escape(tile.title)}<b>{escape(tile.value)}</b><small>{escape(tile.remark)}</small></div>"
        for tile in items
    ]
    return f'<div class="tiles">{"".join(parts)}</div>'


def table(rows: pd.DataFrame) -> str:
    """Any table. A number's format follows from the name of its column."""
    if rows.empty:
        return paragraph("Nothing to show.")
    head = ""
    for column in rows:
        kind = "text" if isinstance(rows[column].iloc[0], str) else "number"
        head += f'<th class="{kind}">{escape(column.replace("_", " "))}</th>'
    body = []
    for row in rows.to_dict("records"):
        body.append("".join(_cell(column, value) for column, value in row.items()))
    return _table(head, body)


def differences_table(differences: pd.DataFrame, by: str, metrics: Mapping[str, MetricLabel]) -> str:
    """A column for each arm or regime, and a row for each metric, with each mean's difference from the first column.

    Args:
        differences: Has the columns `figure`, `mean`, `difference`, `low` and `high`.
        by: The column that names the arms or regimes.
        metrics: The values of `figure` to show.
    """
    head = "<th></th>" + "".join(f"<th>{escape(name)}</th>" for name in differences[by].unique())
    body = []
    for metric, (title, style) in metrics.items():
        cells = f'<td class="text">{title}</td>'
        for position, row in enumerate(differences[differences.figure == metric].itertuples()):
            has_difference = position > 0 and pd.notna(row.difference)
            below = _difference(row, style) if has_difference else ""
            cells += _with_minus_signs(f"<td>{number(row.mean, style)}{below}</td>")
        body.append(cells)
    return _table(head, body)


def _difference(row: Any, style: str) -> str:
    """A difference and its interval, in bold if that leaves out zero."""
    signed = f"+{style}"
    kind = "clear" if row.low * row.high > 0 else "unclear"
    ends = f"{number(row.low, signed)} to {number(row.high, signed)}"
    return f'<small class="{kind}">{number(row.difference, signed)} ({ends})</small>'


def _cell(column: str, value: Any) -> str:
    if isinstance(value, str):
        return f'<td class="text">{escape(value)}</td>'
    return _with_minus_signs(f"<td>{number(value, _style_of(column))}</td>")


def _style_of(column: str) -> str:
    if column.endswith("hour") or "mse" in column:
        return ",.2f"
    if column.endswith("_share") or column in ("moved", "mape"):
        return ".1%"
    if column in ("episodes", "best_episode", "couriers", "working"):
        return ",.0f"
    if column == "training_seed":
        return ".0f"
    return ",.3f"


def _with_minus_signs(cell: str) -> str:
    return cell.replace("-", "−")


def _table(head: str, body: Iterable[str]) -> str:
    rows = "".join(f"<tr>{cells}</tr>" for cells in (head, *body))
    return f'<div class="scroll"><table>{rows}</table></div>'
