"""What `train --seeds` prints at its end."""

from typing import Any

from waimai.commands.common.output import print_text
from waimai.commands.common.tables import Row, make_table, print_rows, print_table
from waimai.model.words import number
from waimai.reports.words import describe_difference, score_style


def print_trainings(summary: dict[str, Any]) -> None:
    """Print each training's test, and then the means over the trainings. `summary` is what trainings.json holds."""
    _print_each_training(summary)
    rows: list[Row] = [
        ("Start", f"{_describe_estimate(summary, 'start')}, on the evaluation worlds"),
        ("Latest", f"{_describe_estimate(summary, 'latest')}, on the evaluation worlds"),
        ("Best", f"{_describe_estimate(summary, 'test')}, on fresh worlds"),
    ]
    print_rows(rows)
    print_text(
        f"Means of {len(summary['seeds'])} trainings of {summary['episodes']:,} episodes, "
        "with 95% intervals over their seeds."
    )


def _print_each_training(summary: dict[str, Any]) -> None:
    style = score_style(summary["figure"], summary["test"])
    baseline = summary["baseline"]
    titles = ["seed", "best at episode", f"{summary['figure']} on fresh worlds"]
    if baseline:
        titles += [baseline, "difference"]
    table = make_table()
    for title in titles:
        table.add_column(title, justify="right")
    for training in summary["trainings"]:
        cells = [str(training["seed"]), f"{training['best_episode']:,}", number(training["score"], style)]
        if baseline:
            cells += [number(training["baseline"], style), number(training["difference"], f"+{style}")]
        table.add_row(*cells)
    print_table(table)


def _describe_estimate(summary: dict[str, Any], key: str) -> str:
    """A mean score, and the interval of its difference from the baseline or else its own."""
    estimate = summary[key]
    style = score_style(summary["figure"], summary["test"])
    score = number(estimate["score"], style)
    if estimate["difference"] is None:
        return f"{score} ({number(estimate['score_low'], style)} to {number(estimate['score_high'], style)})"
    difference, ends = describe_difference(estimate, style)
    return f"{score}, which is {difference} ({ends}) against {summary['baseline']}"
