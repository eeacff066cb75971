"""Training curves, as CSV, PNG and TensorBoard events."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from tensorboard.summary import Writer

from waimai.model.storage import atomic_write

Row = dict[str, Any]
PANELS = {
    "evaluation": "Evaluation reward",
    "reward": "Training episodes' reward",
    "completed": "Share completed while exploring",
    "states": "Open states of the induced rule",
    "agreement": "Top-k agreement with the teacher",
    "imitation_loss": "Imitation loss",
    "critic_loss": "Critic loss",
    "price": "Mean price offered",
}


class Curves:
    """A row an episode. The rows are part of a checkpoint, so a resumed run's files hold no abandoned stretch."""

    def __init__(self, folder: Path, rows: list[Row]) -> None:
        self.folder, self.rows, self._written = folder, rows, 0
        shutil.rmtree(folder / "tensorboard", ignore_errors=True)
        self._events = Writer(str(folder / "tensorboard"))

    def write(self) -> None:
        for row in self.rows[self._written :]:
            for name, value in row.items():
                if name != "episode" and isinstance(value, int | float):
                    self._events.add_scalar(name, value, row["episode"])
        self._events.flush()
        self._written = len(self.rows)
        table = pd.DataFrame(self.rows)
        with atomic_write(self.folder / "curves.csv") as draft:
            table.to_csv(draft, index=False)
        with atomic_write(self.folder / "curves.png") as draft:
            _draw(table).savefig(draft, dpi=110)

    def close(self) -> None:
        self._events.close()


def _draw(table: pd.DataFrame) -> Figure:
    panels = {title: names for end, title in PANELS.items() if (names := [c for c in table if c.endswith(end)])}
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(4 * columns, 3 * rows), layout="constrained")
    for at, (title, names) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, at, title=title, xlabel="episode")
        for name in names:
            points = table[["episode", name]].dropna()
            axes.plot(points.episode, points[name], "." if len(points) > 100 else ".-", markersize=3, label=name)
        if len(names) > 1:
            axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
