"""The parts of a report. Every function here takes plain text, and escapes it."""

import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from waimai.reports.streets import credit
from waimai.reports.words import number

# Okabe and Ito's, which colour-blind people can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MARK = '<meta name="generator" content="waimai">'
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
DRAWING: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "waimai",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def document(title: str, *parts: str) -> str:
    head = f'<meta charset="utf-8">{MARK}<meta name="viewport" content="width=device-width"><style>{STYLE}</style>'
    title = escape(title)
    return f'<!doctype html><html lang="en">{head}<title>{title}</title><h1>{title}</h1>{"".join(parts)}</html>'


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def caution(text: str) -> str:
    return f'<p class="caution">{escape(text)}</p>'


def section(title: str, text: str, *parts: str) -> str:
    """`parts` are HTML."""
    return f"<h2>{escape(title)}</h2>{paragraph(text)}{''.join(parts)}"


def tiles(items: Iterable[tuple[str, str, str]]) -> str:
    """Each is a title, a figure and a remark."""
    parts = ("<div>{}<b>{}</b><small>{}</small></div>".format(*map(escape, item)) for item in items)
    return f'<div class="tiles">{"".join(parts)}</div>'


def place(found: dict[str, Any]) -> str:
    return "a GENERATED city" if found["generated"] else f"{found['name']} ({credit(found)})"


def short(name: str) -> str:
    """A policy's name, less the folders of the machine that it ran on."""
    return Path(name).name


def side_by_side(differences: pd.DataFrame, by: str, figures: Mapping[str, tuple[str, str]]) -> str:
    """A column for each value of `by`, and a row for each figure, which has a title and a format."""
    names, rows = list(dict.fromkeys(differences[by])), []
    for figure, (title, style) in figures.items():
        cells = []
        for at, row in enumerate(differences[differences.figure == figure].itertuples()):
            difference, low, high = (number(value, f"+{style}") for value in (row.difference, row.low, row.high))
            kind = "clear" if row.low * row.high > 0 else "unclear"
            below = (
                f'<small class="{kind}">{difference} ({low} to {high})</small>'
                if at and pd.notna(row.difference)
                else ""
            )
            cells.append(f"<td>{number(row.mean, style)}{below}</td>".replace("-", "−"))
        rows.append(f'<td class="text">{title}</td>{"".join(cells)}')
    return _table("<th></th>" + "".join(f"<th>{escape(name)}</th>" for name in names), rows)


def table(rows: pd.DataFrame) -> str:
    def cell(name: str, value: Any) -> str:
        if isinstance(value, str):
            return f'<td class="text">{escape(value)}</td>'
        share = name.endswith("_share") or name in ("moved", "mape")
        style = ".1%" if share else ",.0f" if name in ("episodes", "couriers", "working") else ",.3f"
        return f"<td>{number(value, ',.2f' if name.endswith('hour') or 'mse' in name else style)}</td>".replace(
            "-", "−"
        )

    if rows.empty:
        return paragraph("Nothing to show.")
    kinds = {name: "text" if isinstance(rows[name].iloc[0], str) else "number" for name in rows}
    head = "".join(f'<th class="{kind}">{escape(name.replace("_", " "))}</th>' for name, kind in kinds.items())
    return _table(head, ("".join(cell(*item) for item in row.items()) for row in rows.to_dict("records")))


def _table(head: str, rows: Iterable[str]) -> str:
    return f'<div class="scroll"><table>{"".join(f"<tr>{row}</tr>" for row in (head, *rows))}</table></div>'


@contextmanager
def drawing() -> Iterator[None]:
    """Pictures keep their text as text, so the browser draws it in whatever script it is."""
    with rc_context(DRAWING), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout not"
        )
        yield


def panels(columns: int, rows: int = 1, height: float = 2.6, **sharing: Any) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(10, height * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)


def svg(figure: Figure) -> str:
    with io.StringIO() as text:
        figure.savefig(text, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return text.getvalue()[text.getvalue().index("<svg") :]
