"""The `waimai` command."""

import atexit
import gc
import sys
import warnings
from typing import Annotated, Any

import typer

import waimai
from waimai.commands import inputs, learning, runs, studies
from waimai.model.errors import WaimaiError, WaimaiWarning, debugging

app = typer.Typer(
    help="Simulate a food-delivery market: dispatch, pay and privacy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(runs.run, runs.compare, runs.view, runs.report),
    *(learning.train, learning.prefer, learning.quest),
    *(studies.study, studies.sweep, studies.audit, studies.grubhub),
    *(inputs.calibrate, inputs.check, inputs.new),
):
    app.command()(command)
app.command("map", context_settings={"ignore_unknown_options": True})(inputs.add_map)  # A box may start with a minus.
app.command("list")(inputs.catalogue)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"waimai {waimai.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    """A user's mistake exits 2 with one message. WAIMAI_DEBUG=1 lets its traceback through."""
    atexit.register(gc.freeze)  # Spares a last, pointless collection.
    usual, said = warnings.showwarning, set()

    def show_warning(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if not issubclass(category, WaimaiWarning):
            usual(message, category, *where, **more)
        elif str(message) not in said:
            said.add(str(message))
            print(f"Warning: {message}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            app()
    except WaimaiError as error:
        if debugging():
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
