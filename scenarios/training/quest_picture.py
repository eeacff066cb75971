"""An automaton as a picture: its states in a column, longer edges as arcs to the left, and dead ends to the right."""

import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import matplotlib
import networkx as nx
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from waimai.model.config.quests.automaton import ANY, DEAD, GOAL, START, Automaton
from waimai.model.errors import warn

FILLS = {GOAL: "#cfe9d4", DEAD: "#f6d3d0", START: "#dbe7f5", ANY: "#ffffff"}
DEAD_X = 2.8  # Inches, and a row is one.


def draw(automaton: Automaton, path: Path, kind: str) -> None:
    labels = _labels(automaton)
    row = {state: number for number, state in enumerate(_in_order(automaton, labels))}
    fonts = sorted({font.name for font in font_manager.fontManager.ttflist if "CJK" in font.name or "Hei" in font.name})
    style: Any = {"text.parse_math": False, "svg.fonttype": "none", "font.family": ["sans-serif", *fonts[:1]]}
    with matplotlib.rc_context(style), warnings.catch_warnings(record=True, action="always") as caught:
        figure = Figure(figsize=(2, len(row)))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-1, 1), ylim=(0.5 - len(row), 0.5))
        axes.set_axis_off()

        def box(state: str, x: float, y: float) -> Any:
            frame = {
                "boxstyle": "round,pad=0.5",
                "fc": FILLS.get(state, "#f2f2f2"),
                "ls": "--" if state == ANY else "-",
            }
            return axes.text(x, y, state, ha="center", va="center", weight="bold", bbox=frame)

        boxes = {state: box(state, 0, -number) for state, number in row.items()}
        for (at, to), texts in labels.items():
            start, end = boxes[at], box(DEAD, DEAD_X, -row[at]) if to == DEAD else boxes[to]
            down = 1 if to == DEAD else row[to] - row[at]
            bulge = 0.0 if down == 1 else 0.4 + 0.8 * abs(down) + 0.4 * (down < 0)
            ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch(), "clip_on": False, "zorder": 4}
            arrow: Any = ends | {"connectionstyle": f"arc3,rad={2 * bulge / down}", "arrowstyle": "-|>"}
            (x, y), (to_x, to_y) = points = start.get_position(), end.get_position()
            axes.add_patch(FancyArrowPatch(*points, color="#555555", mutation_scale=14, **arrow))
            paper = {"boxstyle": "square,pad=0.15", "fc": "white", "ec": "none"}
            middle = (x + to_x) / 2 - bulge, (y + to_y) / 2
            axes.text(*middle, "\n".join(texts), ha="center", va="center", size=8.5, bbox=paper, zorder=5)
        figure.savefig(path, format=kind, dpi=130, bbox_inches="tight", pad_inches=0.2)
    if kind != "svg" and any("Glyph" in str(one.message) for one in caught):
        warn("No font here has all the characters of the quest's names. Install Noto Sans CJK, or draw it as .svg.")


def _labels(automaton: Automaton) -> dict[tuple[str, str], list[str]]:
    labels: dict[tuple[str, str], list[str]] = defaultdict(list)
    for at, when, to in automaton.folded():
        labels[at, to].append(str(when))
    return labels


def _in_order(automaton: Automaton, labels: dict[tuple[str, str], list[str]]) -> list[str]:
    """So that edges lead down, unless they close a cycle."""
    graph = nx.DiGraph(pair for pair in labels if DEAD not in pair and GOAL not in pair)
    graph.add_node(START)
    reached = list(nx.dfs_postorder_nodes(graph, START))[::-1]
    return list(dict.fromkeys([*reached, *automaton.states, GOAL, *(at for at, _ in labels)]))
