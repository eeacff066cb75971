"""The subcommands of `waimai`, one in each file. A command calls a public function and prints its result.

To add a command, write a file here with its own `app = typer.Typer()` and one function under `@app.command()`, and add
the file's name to `COMMANDS` in `waimai.cli`. Every command's file is imported at start-up, so import anything slow
inside the function that needs it.
"""
