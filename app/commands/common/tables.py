"""Tables for a terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from waimai.commands.common.output import make_console

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table

Row = tuple[str, ...]
"""A label, and the text beside it."""


def make_table(**options: Any) -> "Table":
    """An empty table with a rule under its header. The options are those of Rich's `Table`."""
    from rich import box
    from rich.table import Table

    return Table(box=box.SIMPLE_HEAD, pad_edge=False, **options)


def print_table(table: "Table") -> None:
    """Print a table from `make_table`."""
    make_console().print(table)


def print_rows(rows: Iterable[Row]) -> None:
    """Print labelled rows, aligned and with no header."""
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    print_table(table)


def print_frame(frame: "pd.DataFrame") -> None:
    """Print a DataFrame of text, whose first column holds labels and whose others hold numbers."""
    table = make_table()
    table.add_column(frame.columns[0], overflow="fold")
    for name in frame.columns[1:]:
        table.add_column(name, justify="right", overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*row)
    print_table(table)
