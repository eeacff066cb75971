"""The table of arms compared on paired seeds, which `compare` and `study` print."""

from typing import TYPE_CHECKING, Any

from waimai.commands.common.descriptions import describe_map, describe_policy
from waimai.commands.common.output import print_text
from waimai.commands.common.tables import make_table, print_table
from waimai.reports.words import number

if TYPE_CHECKING:
    from rich.table import Table

_SMALL_DIFFERENCE = 100


def print_comparison(arms: list[dict[str, Any]], seeds: list[int], formats: dict[str, str]) -> None:
    """Print each arm's mean of some metrics, and its difference from the first arm's.

    Args:
        arms: Each has a `label`, a `map` and `figures`, as in a comparison's summary. The first is the baseline.
        seeds: The seeds that every arm ran.
        formats: The metrics to show, each with the format of its numbers.
    """
    table = make_table()
    table.add_column("figure", no_wrap=True)
    table.add_column("arm", overflow="fold")
    for title in ("mean", "difference", "95% interval"):
        table.add_column(title, justify="right", no_wrap=True)
    for metric, number_format in formats.items():
        _add_metric(table, arms, metric, number_format)
    print_table(table)

    print_text(f"Seeds {seeds[0]} to {seeds[-1]}, paired with {arms[0]['label']}. * The interval leaves out 0.")
    for arm in arms:
        if "best_rule" in arm:
            print_text(f"Policy of {arm['label']}: {describe_policy(arm)}")
    distinct_maps = dict.fromkeys(describe_map(arm["map"]) for arm in arms)
    for description in distinct_maps:
        print_text(f"Map: {description}")


def _add_metric(table: "Table", arms: list[dict[str, Any]], metric: str, number_format: str) -> None:
    differences = [arm["figures"][metric]["difference"] or 0 for arm in arms]
    if all(abs(difference) < _SMALL_DIFFERENCE for difference in differences):
        # Whole numbers would hide too much of such a difference.
        number_format = number_format.replace(".0f", ".1f")
    signed_format = f"+{number_format}"

    baseline = arms[0]
    table.add_row(metric, baseline["label"], number(baseline["figures"][metric]["mean"], number_format))
    for arm in arms[1:]:
        estimate = arm["figures"][metric]
        mean = number(estimate["mean"], number_format)
        difference = number(estimate["difference"], signed_format)
        interval = _describe_interval(estimate["low"], estimate["high"], signed_format)
        table.add_row("", arm["label"], mean, difference, interval)
    table.add_section()


def _describe_interval(low: float | None, high: float | None, number_format: str) -> str:
    if low is None or high is None:
        return ""
    leaves_out_zero = low * high > 0
    mark = "*" if leaves_out_zero else " "
    return f"{number(low, number_format)} to {number(high, number_format)} {mark}"
