"""`waimai quest`: a quest's automaton."""

from pathlib import Path
from typing import Annotated

import typer

import waimai
from waimai.commands.common.options import Json, Settings
from waimai.commands.common.output import print_json, print_text
from waimai.commands.common.tables import print_rows

app = typer.Typer()


@app.command()
def quest(
    source: Annotated[str, typer.Argument(help="A scenario, or the folder of a trained courier.")],
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")] = None,
    settings: Settings = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the picture.")] = False,
    as_json: Json = False,
) -> None:
    """Show a quest's automaton, or the one that a courier has worked out."""
    automaton = waimai.quest(source, settings=settings, picture=picture, overwrite=overwrite)
    if as_json:
        print_json(automaton)
        return
    print_rows((edge["at"], edge["when"], f"→ {edge['to']}") for edge in automaton["edges"])
    if picture:
        print_text(f"The picture is {picture}")
