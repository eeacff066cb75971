"""Drawing a quest's automaton.

The states stand in a column. An edge to the next state is straight, any other is an arc to the left, and a state's
dead end is a box to its right. Positions are in inches, and a row is one inch high.
"""

import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import matplotlib
import networkx as nx
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.text import Text

from waimai.model.config.quests.automaton import ANY, DEAD, GOAL, START, Automaton
from waimai.model.errors import warn

FILL_COLOURS = {GOAL: "#cfe9d4", DEAD: "#f6d3d0", START: "#dbe7f5", ANY: "#ffffff"}
USUAL_FILL_COLOUR = "#f2f2f2"
ARROW_COLOUR = "#555555"
DEAD_END_X = 2.8

Conditions = dict[tuple[str, str], list[str]]
"""The conditions on the edges from one state to another. They share one arrow."""


def draw_automaton(automaton: Automaton, path: Path, file_format: str) -> None:
    """Write the picture to `path`, as "png", "svg" or "pdf"."""
    with matplotlib.rc_context(_text_style()), warnings.catch_warnings(record=True, action="always") as caught:
        _make_figure(automaton).savefig(path, format=file_format, dpi=130, bbox_inches="tight", pad_inches=0.2)
    lacks_characters = any("Glyph" in str(warning.message) for warning in caught)
    if lacks_characters and file_format != "svg":  # An SVG file holds text, which its viewer finds a font for.
        warn("No font here has all the characters of the quest's names. Install Noto Sans CJK, or draw it as .svg.")


def _text_style() -> Any:
    """States and zones have the user's names, which may be Chinese, and in which a $ is not mathematics."""
    font_names = {font.name for font in font_manager.fontManager.ttflist}
    chinese_fonts = sorted(name for name in font_names if "CJK" in name or "Hei" in name)
    return {"text.parse_math": False, "svg.fonttype": "none", "font.family": ["sans-serif", *chinese_fonts[:1]]}


def _make_figure(automaton: Automaton) -> Figure:
    conditions: Conditions = defaultdict(list)
    for edge in automaton.folded():
        conditions[edge.at, edge.to].append(str(edge.when))
    row_of = {state: row for row, state in enumerate(_top_to_bottom(automaton, conditions))}

    figure = Figure(figsize=(2, len(row_of)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1, 1), ylim=(0.5 - len(row_of), 0.5))
    axes.set_axis_off()
    boxes = {state: _draw_state(axes, state, 0, -row) for state, row in row_of.items()}
    for (source, destination), texts in conditions.items():
        if destination == DEAD:
            dead_end = _draw_state(axes, DEAD, DEAD_END_X, -row_of[source])
            _draw_arrow(axes, boxes[source], dead_end, texts)
        else:
            rows_down = row_of[destination] - row_of[source]
            _draw_arrow(axes, boxes[source], boxes[destination], texts, rows_down)
    return figure


def _top_to_bottom(automaton: Automaton, conditions: Conditions) -> list[str]:
    """Order the states so that every edge leads down, unless it closes a cycle. `any` comes below the goal."""
    graph = nx.DiGraph(pair for pair in conditions if DEAD not in pair and GOAL not in pair)
    graph.add_node(START)
    reachable = reversed(list(nx.dfs_postorder_nodes(graph, START)))
    sources = [source for source, _ in conditions]
    return list(dict.fromkeys([*reachable, *automaton.states, GOAL, *sources]))


def _draw_state(axes: Axes, state: str, x: float, y: float) -> Text:
    box = {
        "boxstyle": "round,pad=0.5",
        "facecolor": FILL_COLOURS.get(state, USUAL_FILL_COLOUR),
        "linestyle": "--" if state == ANY else "-",
    }
    return axes.text(x, y, state, ha="center", va="center", weight="bold", bbox=box)


def _draw_arrow(axes: Axes, start: Text, end: Text, conditions: list[str], rows_down: int = 1) -> None:
    """Draw an arrow between two states, with its conditions at its middle. It is straight if `rows_down` is 1."""
    bulge = _bulge(rows_down)
    start_x, start_y = start.get_position()
    end_x, end_y = end.get_position()
    arrow = FancyArrowPatch(
        (start_x, start_y),
        (end_x, end_y),
        patchA=start.get_bbox_patch(),
        patchB=end.get_bbox_patch(),
        connectionstyle=f"arc3,rad={2 * bulge / rows_down}",
        arrowstyle="-|>",
        mutation_scale=14,
        color=ARROW_COLOUR,
        clip_on=False,
        zorder=4,
    )
    axes.add_patch(arrow)

    middle_x = (start_x + end_x) / 2 - bulge
    middle_y = (start_y + end_y) / 2
    background = {"boxstyle": "square,pad=0.15", "facecolor": "white", "edgecolor": "none"}
    axes.text(middle_x, middle_y, "\n".join(conditions), ha="center", va="center", size=8.5, bbox=background, zorder=5)


def _bulge(rows_down: int) -> float:
    """How far left an arrow's middle lies. Longer arrows, and those that lead up, pass outside the others."""
    if rows_down == 1:
        return 0.0
    leads_up = rows_down < 0
    return 0.4 + 0.8 * abs(rows_down) + 0.4 * leads_up
