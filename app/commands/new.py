"""`waimai new`: a file to start from."""

from pathlib import Path
from typing import Annotated

import typer

import waimai
from waimai.commands.common.output import print_next_command

app = typer.Typer()


@app.command()
def new(
    kind: Annotated[str, typer.Argument(help="scenario, sweep or policy.")],
    name: Annotated[str, typer.Argument(help="The file to write.")],
    template: Annotated[str | None, typer.Option(help="For a policy: plain, matcher or network.")] = None,
) -> None:
    """Write a scenario, a sweep or a policy to start from."""
    reference = waimai.new(kind, name, template=template)
    if kind == "scenario":
        print_next_command("run", reference)
    elif kind == "sweep":
        print_next_command("sweep", reference)
    elif template == "network":
        out = f"{Path(name).stem}-trained"
        print_next_command("train", "tiny", "--policy", reference, "--set", "train.warm_episodes=8", "--out", out)
    else:
        print_next_command("run", "tiny", "--policy", reference)
