"""Work made of many runs, and the audit of one."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Table

import waimai
from waimai.commands.display import (
    console,
    kept,
    map_line,
    progress_bar,
    say,
    show,
    show_frame,
    show_rows,
    stdout_kept_clear,
)
from waimai.commands.options import Cluster, Json, Out, Overwrite, Policy, Scenario, Seed, Settings, Workers
from waimai.commands.runs import COMPARED, show_comparison
from waimai.reports.words import number

STUDIED = {"working": ",.1f", "withhold_share": ".1%", "earnings": ",.2f"} | {
    name: COMPARED[name] for name in ("reward", "delivered", "late", "delivery_min")
}


def study(
    scenario: Scenario,
    policy: Policy = None,
    quick: Annotated[bool, typer.Option("--quick", help="Tiny budgets: a trial of the whole, not a result.")] = False,
    seed: Seed = None,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default SCENARIO-study.")] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Let couriers learn to choose under each privacy regime, and compare the regimes. Run it again to resume."""
    out = out or Path(f"{Path(scenario).stem}-study{'-quick' * quick}")
    with stdout_kept_clear(as_json), progress_bar("done") as progress:
        found = waimai.study(
            scenario,
            policy,
            out=out,
            seed=seed,
            quick=quick,
            settings=settings,
            overwrite=overwrite,
            workers=workers,
            cluster=cluster,
            progress=progress,
        )
    show(found.summary, _show_study, as_json, f"The report is {out / 'report.html'}")


def sweep(
    file: Annotated[Path, typer.Argument(help="A sweep's file; `waimai new sweep NAME` writes one.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default FILE-sweep, beside the file.")] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Run a grid of settings, policies and seeds into one table. Run it again to resume. Exits 1 if a cell failed."""
    with stdout_kept_clear(as_json), progress_bar("cells") as progress:
        found = waimai.sweep(file, out=out, overwrite=overwrite, workers=workers, cluster=cluster, progress=progress)
    show(found.summary, _show_sweep, as_json, kept(found.folder, found.folder / "report.html"))
    raise typer.Exit(int(len(found.failures) > 0))


def audit(
    run: Annotated[Path, typer.Argument(help="A folder written by `run --out`.")],
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Show who was paid what in a run, and what its platform could find out."""
    with stdout_kept_clear(as_json):
        found = waimai.audit(run, out=out, overwrite=overwrite)
    show(found.summary, _show_audit, as_json, kept(out))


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
    with stdout_kept_clear(as_json), progress_bar("instances") as progress:
        found = waimai.grubhub(
            instances,
            policy,
            solutions=solutions,
            settings=settings,
            out=out,
            overwrite=overwrite,
            workers=workers,
            progress=progress,
        )
    show(found, _show_grubhub, as_json, kept(out))


def _show_study(summary: dict[str, Any]) -> None:
    arms: dict[str, Any] = {}
    for row in summary["regimes"]:
        arms.setdefault(row["regime"], {"label": row["regime"], "map": summary["map"], "figures": {}})
        arms[row["regime"]]["figures"][row["figure"]] = row
    show_comparison({"arms": list(arms.values()), "seeds": summary["seeds"]}, STUDIED)
    verdicts: dict[str, list[str]] = {}
    for row in summary["claims"]:
        verdicts.setdefault(row["claim"], []).append(f"{row['verdict']} under {row['regime']}")
    show_rows(*((claim, ", ".join(found)) for claim, found in verdicts.items()))
    for caution in summary["cautions"]:
        say(caution)


def _show_sweep(summary: dict[str, Any]) -> None:
    from waimai.reports.sweep import headlines

    if summary["means"]:
        show_frame(headlines(summary))
    runs, failures = len(summary["runs"]), summary["failures"]
    say(f"{runs:,} runs, of which {summary['kept']:,} were done before. ± is half a 95% interval.")
    for described in summary["maps"]:
        say(f"Map: {map_line(described)}")
    if failures:
        say(f"{len(failures):,} cells FAILED, and are listed in failures.csv. Running again tries them anew.")
    distinct = {tuple(str(failure[axis]) for axis in summary["axes"]): failure for failure in failures[::-1]}
    for failure in list(distinct.values())[:-6:-1]:
        say(f"  {', '.join(f'{key} {failure[key]}' for key in (*summary['axes'], 'seed'))}: {failure['error']}")


def _show_audit(summary: dict[str, Any]) -> None:
    titles = {
        "deciles": "By decile of reservation value",
        "choices": "By choice",
        "gaps": "Gaps between couriers, with 95% intervals",
        "inference": "Reservation values, as the platform could infer them",
    }
    for name, title in titles.items():
        if rows := summary[name]:
            table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for key, value in rows[0].items():
                table.add_column(
                    key.replace("_", "\n", 1).replace("_", " "), justify="left" if isinstance(value, str) else "right"
                )
            for row in rows:
                table.add_row(*(_cell(key, value) for key, value in row.items()))
            console().print(table)
    say(f"Gini of working couriers' earnings: {number(summary['gini'], '.3f')}")


def _cell(key: str, value: str | float | None) -> str:
    if isinstance(value, str | int):
        return str(value)
    return number(value, ".0%" if key.endswith("share") else ".2f" if key.endswith("hour") else ".3f")


def _show_grubhub(found: dict[str, Any]) -> None:
    table = Table("instances", "", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("minutes to the door", "undelivered"):
        table.add_column(title, justify="right")
    for row in found["table"]:
        table.add_row(
            row["set"], row["method"], number(row["delivery_min"], ".2f"), number(row["undelivered_share"], ".2%")
        )
    console().print(table)
    say(f"All {len(found['instances'])} solutions pass the checker. {found['seconds']:,.0f} s in all.")
