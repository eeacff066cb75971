"""`waimai grubhub`: the Grubhub benchmark."""

from pathlib import Path
from typing import Annotated, Any

import typer

import waimai
from waimai.commands.common.options import Json, Out, Overwrite, Policy, Settings, Workers
from waimai.commands.common.output import print_json, print_locations, print_text, reserve_stdout
from waimai.commands.common.progress import progress_bar
from waimai.commands.common.tables import make_table, print_table
from waimai.model.words import number

app = typer.Typer()


@app.command()
def grubhub(
    instances: Annotated[Path, typer.Argument(help="An instance's folder, or a folder of them.")],
    policy: Policy = None,
    solutions: Annotated[Path | None, typer.Option(metavar="DIR", help="Check these instead of making any.")] = None,
    settings: Settings = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Solve and check the Grubhub benchmark, and show the result beside the published ones."""
    with reserve_stdout(as_json), progress_bar("instances") as progress:
        summary = waimai.grubhub(
            instances,
            policy,
            solutions=solutions,
            settings=settings,
            out=out,
            overwrite=overwrite,
            workers=workers,
            progress=progress,
        )
    if as_json:
        print_json(summary)
        return
    _print_methods(summary["table"])
    print_text(f"All {len(summary['instances'])} solutions pass the checker. {summary['seconds']:,.0f} s in all.")
    print_locations(results=out)


def _print_methods(rows: list[dict[str, Any]]) -> None:
    table = make_table()
    table.add_column("instances")
    table.add_column("")
    table.add_column("minutes to the door", justify="right")
    table.add_column("undelivered", justify="right")
    for row in rows:
        delivery_min = number(row["delivery_min"], ".2f")
        undelivered_share = number(row["undelivered_share"], ".2%")
        table.add_row(row["set"], row["method"], delivery_min, undelivered_share)
    print_table(table)
