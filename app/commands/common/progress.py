"""Showing the progress of long work, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from waimai.commands.common.output import make_console


@contextmanager
def progress_bar(unit: str, *, waits: bool = False) -> Iterator[Callable[[int, int, str], None]]:
    """Show a bar in a terminal. A log file gets a line for each tenth of the work instead.

    Args:
        unit: What is counted, such as "episodes".
        waits: Whether the bar appears only at the first call, so that the command can print before that.

    Yields:
        The function to call with the number done, the total and a remark.
    """
    from rich import progress

    console = make_console(stderr=True)
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn(unit),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    # The total is part of the key, as work that has several stages counts each from 0.
    logged: set[tuple[int, int]] = set()

    task = bar.add_task("", total=None)

    def update(done: int, total: int, remark: str) -> None:
        bar.start()  # It does nothing once the bar is shown.
        bar.update(task, completed=done, total=total, description=remark)
        if console.is_terminal or not remark:
            return
        tenth = 10 * done // max(total, 1)
        if (total, tenth) not in logged:
            logged.add((total, tenth))
            console.print(f"{done}/{total} {unit}, {remark}")

    if not waits:
        bar.start()
    try:
        yield update
    finally:
        bar.stop()


def print_each_tenth(done: int, total: int, remark: str) -> None:
    """Print a line at each tenth of the work. For a command that goes on to serve a page, where a bar would stay."""
    tenth = 10 * done // total
    previous_tenth = 10 * (done - 1) // total
    if tenth > previous_tenth:
        make_console(stderr=True).print(f"{done}/{total} {remark}")
