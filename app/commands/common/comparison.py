"""The table of arms compared on paired seeds, which `compare` and `study` print."""

from typing import Any

from waimai.commands.common.output import print_text
from waimai.commands.common.tables import make_table, print_table


def print_comparison(arms: list[dict[str, Any]], seeds: list[int], formats: dict[str, str] | None = None) -> None:
    """Print the table that `tabulate_arms` makes of these arguments, and its notes."""
    from waimai.scenarios.experiments.comparison_table import HEADER, tabulate_arms  # It imports Mesa.

    sections, notes = tabulate_arms(arms, seeds, formats)
    table = make_table()
    table.add_column(HEADER.figure, no_wrap=True)
    table.add_column(HEADER.arm, overflow="fold")
    for title in (HEADER.mean, HEADER.difference, HEADER.interval):
        table.add_column(title, justify="right", no_wrap=True)
    for section in sections:
        for row in section:
            table.add_row(*row)
        table.add_section()
    print_table(table)
    for note in notes:
        print_text(note)
