"""What all commands print with. Users' text is never read as markup."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table

from waimai.reports.words import left_out


def show(content: Any, plainly: Callable[[Any], None], as_json: bool, last_line: str | None = None) -> None:
    if as_json:
        print(json.dumps(content, indent=2, allow_nan=False))
        return
    plainly(content)
    if last_line:
        say(last_line)


@contextmanager
def stdout_kept_clear(wanted: bool) -> Iterator[None]:
    """Send whatever plugins print, from C or from worker processes too, to standard error."""
    if not wanted:
        yield
        return
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def next_step(*words: str) -> str:
    return f"Next: {shlex.join(['waimai', *words])}"


def kept(out: Path | None, page: Path | None = None) -> str:
    return "\n".join([f"Results are in {out}"] * bool(out) + [f"The report is {page}"] * bool(page))


def say(text: str) -> None:
    console().print(text, soft_wrap=True)


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int, str], None]]:
    """A bar on standard error. A log file gets a line for each tenth instead."""
    errors, told = console(stderr=True), set()
    columns = BarColumn(), MofNCompleteColumn(), TextColumn(unit), TimeElapsedColumn(), TimeRemainingColumn()
    remarks = TextColumn("{task.description}", markup=False)
    with Progress(*columns, remarks, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("", total=None)

        def update(done: int, total: int, remark: str) -> None:
            bar.update(task, completed=done, total=total, description=remark)
            if remark and not errors.is_terminal and (tenth := (total, 10 * done // max(total, 1))) not in told:
                told.add(tenth)
                errors.print(f"{done}/{total} {unit}, {remark}")

        yield update


def tenths(done: int, total: int, remark: str) -> None:
    """Progress for a command that goes on to serve a page."""
    if 10 * done // total > 10 * (done - 1) // total:
        console(stderr=True).print(f"{done}/{total} {remark}")


def inputs_of(found: dict[str, Any], *, columns: bool = False) -> Iterator[tuple[str, str]]:
    yield "Map", map_line(found["map"])
    for kind in ("order", "courier", "restaurant"):
        if rows := found.get(f"{kind}_file"):
            yield f"{kind.capitalize()} file", left_out(rows)
            if columns:
                yield "", "; ".join(f"{field} from {header!r}" for field, header in rows["columns"].items())
            if rows.get("unread"):
                yield "", f"Not read: {', '.join(rows['unread'])}"


def map_line(found: dict[str, Any]) -> str:
    size = f"{found['nodes']:,} junctions, {found['edges']:,} streets"
    if not found["edges"]:
        return f"{found['name']}, {found['nodes']:,} places joined by straight lines"
    if found["generated"]:
        return f"a GENERATED city of {size}"
    return f"{found['name']}, {size} (cut as closed or unreachable: {found['cut_nodes']:,} and {found['cut_edges']:,})"


def show_rows(*rows: tuple[str, ...]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    console().print(table)


def show_frame(rows: Any) -> None:
    """A DataFrame of text."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for at, name in enumerate(rows):
        table.add_column(name, justify="right" if at else "left", overflow="fold")
    for row in rows.itertuples(index=False):
        table.add_row(*row)
    console().print(table)


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 120
    return made
