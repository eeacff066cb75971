"""`waimai compare`: policies, scenarios or settings side by side."""

from enum import StrEnum
from typing import Annotated

import typer

import waimai
from waimai.commands.common.comparison import print_comparison
from waimai.commands.common.options import (
    POLICY_HELP,
    Cluster,
    Json,
    Out,
    Overwrite,
    Report,
    Settings,
    Workers,
)
from waimai.commands.common.output import print_json, print_locations, reserve_stdout
from waimai.commands.common.progress import progress_bar
from waimai.commands.common.report_option import choose_report_path
from waimai.model.errors import WaimaiError


class TableFormat(StrEnum):
    """What `--table` takes."""

    MARKDOWN = "markdown"
    LATEX = "latex"


app = typer.Typer()


@app.command()
def compare(
    scenarios: Annotated[list[str], typer.Argument(help="One or more scenario files or bundled names.")],
    policy: Annotated[list[str] | None, typer.Option(help=f"{POLICY_HELP} The first is the baseline.")] = None,
    arm: Annotated[
        list[str] | None, typer.Option(metavar='"LABEL KEY=VALUE..."', help="A labelled arm with its own settings.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many seeds each arm runs.")] = 10,
    seed: Annotated[int | None, typer.Option(help="The first seed; by default the scenario's.")] = None,
    settings: Settings = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    cluster: Cluster = None,
    report: Report = False,
    table: Annotated[
        TableFormat | None, typer.Option(help="Print the table in this form, and nothing else, on standard output.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare policies, scenarios or settings on paired seeds."""
    if table and as_json:
        raise WaimaiError("--table and --json both ask for standard output. Leave one out; --out keeps them both.")
    report_path = choose_report_path(scenarios[0], out, overwrite) if report else None
    with reserve_stdout(as_json or table is not None), progress_bar("runs") as progress:
        comparison = waimai.compare(
            scenarios,
            policy,
            arms=_parse_arms(arm or []),
            seeds=seeds,
            seed=seed,
            settings=settings,
            out=out,
            overwrite=overwrite,
            workers=workers,
            cluster=cluster,
            progress=progress,
        )
    if report_path:
        waimai.report(comparison, report_path, overwrite=True)
    if as_json:
        print_json(comparison.summary)
    elif table is TableFormat.MARKDOWN:
        print(comparison.to_markdown(), end="")
    elif table is TableFormat.LATEX:
        print(comparison.to_latex(), end="")
    else:
        print_comparison(comparison.summary["arms"], comparison.summary["seeds"])
        print_locations(results=out, report=report_path)


def _parse_arms(texts: list[str]) -> dict[str, list[str]]:
    """Each `--arm`'s settings, by its label. An arm that has only settings is labelled with its whole text."""
    arms: dict[str, list[str]] = {}
    for text in texts:
        label, *settings = _split_before_keys(text)
        label = label or text
        if label in arms or not label.strip():
            raise WaimaiError(f'--arm {text!r}: give each arm a label of its own, as in "small couriers.count=500".')
        arms[label] = settings
    return arms


def _split_before_keys(text: str) -> list[str]:
    """Split "LABEL KEY=VALUE KEY=VALUE" at the spaces that come before a key, outside brackets and quotes."""
    parts = [""]
    for word in text.split():
        if "=" in word and not _is_unclosed(parts[-1]):
            parts.append(word)
        else:
            parts[-1] = f"{parts[-1]} {word}".strip()
    return parts


def _is_unclosed(text: str) -> bool:
    """Whether the text ends inside brackets or quotes."""
    opened = text.count("[") + text.count("{")
    closed = text.count("]") + text.count("}")
    in_quotes = text.count('"') % 2 == 1
    return opened > closed or in_quotes
