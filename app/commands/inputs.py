"""Making and checking what a run needs."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

import waimai
from waimai.commands.display import inputs_of, map_line, next_step, say, show, show_frame, show_rows, stdout_kept_clear
from waimai.commands.options import Json, Overwrite, Policy, Scenario, Settings
from waimai.model.errors import WaimaiError


def add_map(
    source: Annotated[
        str | None,
        typer.Argument(help="A place, WEST,SOUTH,EAST,NORTH, a GeoJSON area, a map file, a table of nodes, or a name."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="What scenarios will call it, as map.name.")] = None,
    edges: Annotated[Path | None, typer.Option(metavar="FILE", help="The table of edges, for one of nodes.")] = None,
    crs: Annotated[str | None, typer.Option(help="Of the nodes' x and y, if not degrees: EPSG:32650, say.")] = None,
    area: Annotated[Path | None, typer.Option(metavar="FILE", help="Show it with this service area.")] = None,
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="By default in the cache.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the cached map of this name.")] = False,
    as_json: Json = False,
) -> None:
    """Fetch or import a map, and say what is in it. With nothing named, list the maps at hand."""
    if source in (None, "list"):
        show(waimai.cached_maps(), _show_maps, as_json)
        return
    if str(source).startswith("--"):
        raise WaimaiError(f"There is no option {source}. See `waimai map --help`.")
    with stdout_kept_clear(as_json):
        found = waimai.add_map(source, name, edges=edges, crs=crs, area=area, picture=picture, overwrite=overwrite)
    use = f'Use it in a scenario as:\n[map]\nname = "{found["name"]}"'
    show(found, _show_map, as_json, None if found["generated"] else use)


def calibrate(
    orders: Annotated[Path, typer.Argument(help="A table of orders: CSV, Parquet or xlsx.")],
    scenario: Annotated[str, typer.Option(help="The scenario that has the map, and all but the demand.")] = "shenzhen",
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default ORDERS-fitted.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Fit generated demand to a log of orders, and show the fit. The folder is then a scenario."""
    with stdout_kept_clear(as_json):
        found = waimai.calibrate(orders, scenario, out=out, settings=settings, overwrite=overwrite)
    last = f"The report is {found.folder / 'report.html'}\n{next_step('run', os.path.relpath(found.folder))}"
    show(found.summary, _show_calibration, as_json, last)


def check(scenario: Scenario, policy: Policy = None, settings: Settings = None, as_json: Json = False) -> None:
    """Find the mistakes in a scenario, and try a policy on awkward markets."""
    with stdout_kept_clear(as_json):
        found = waimai.check(scenario, policy, settings=settings)
    show(found, _show_check, as_json)


def catalogue(as_json: Json = False) -> None:
    """List the bundled scenarios, and the policies that have names."""
    show(waimai.catalogue(), _show_catalogue, as_json)


def new(
    kind: Annotated[str, typer.Argument(help="scenario, sweep or policy.")],
    name: Annotated[str, typer.Argument(help="The file to write.")],
    template: Annotated[str | None, typer.Option(help="For a policy: plain, matcher or network.")] = None,
) -> None:
    """Write a scenario, a sweep or a policy to start from."""
    made = waimai.new(kind, name, template=template)
    if kind != "policy":
        say(next_step("run" if kind == "scenario" else kind, made))
    elif template == "network":
        say(
            next_step(
                "train",
                "tiny",
                "--policy",
                made,
                "--set",
                "train.warm_episodes=8",
                "--out",
                f"{Path(name).stem}-trained",
            )
        )
    else:
        say(next_step("run", "tiny", "--policy", made))


def _show_map(found: dict[str, Any]) -> None:
    show_rows(
        ("Map", map_line(found)),
        (
            "Size",
            "{:g} by {:g} km".format(*found["size_km"])
            + f", with {found['street_km']:,.0f} km of street, each way counted",
        ),
        ("Extent", ", ".join(map(str, found["extent"]))),
        ("Routing", f"at {found['scale']} scale"),
        *((title.capitalize(), found[title]) for title in ("file", "picture") if found[title]),
    )


def _show_maps(maps: list[dict[str, Any]]) -> None:
    show_rows(
        *((found["name"], f"{found['bytes'] / 1e6:.1f} MB  {found['file']}  {found['source'] or ''}") for found in maps)
    )
    if not maps:
        say('There are no maps yet. Fetch one, as in: waimai map "Futian District, Shenzhen, China"')


def _show_calibration(summary: dict[str, Any]) -> None:
    from waimai.reports.calibration import GAPS, fit_table

    fitted, demand = summary["fitted"], summary["fitted"]["demand"]
    cooking = "not in the log, so as the scenario has it"
    if "preparation_min" in demand:
        cooking = "mean {preparation_min:g} min, shape {preparation_shape:g}".format(**demand)
    show_rows(
        *inputs_of(summary),
        (
            "Hours",
            "{minutes:g} minutes from {start_time}, up to {demand[orders_per_hour]:,.0f} an hour".format(**fitted),
        ),
        ("Places", f"{summary['restaurants']:,} restaurants"),
        ("Trips", "median {trip_km:g} km, shape {trip_shape:g}".format(**demand)),
        ("Preparation", cooking),
    )
    show_frame(fit_table(summary))
    say(GAPS)


def _show_check(found: dict[str, Any]) -> None:
    about = []
    if quest := found.get("quest"):
        zones = "".join(f"; {name} has {count:,} junctions" for name, count in quest["zones"].items())
        about.append(("Quest", f"{quest['states']} open states, {quest['followers']:,} followers{zones}"))
    show_rows(
        ("Policy", found["policy"]),
        *inputs_of(found, columns=True),
        ("Run", f"{found['couriers']:,} couriers and {found['orders']:,} orders in {found['minutes']:g} minutes"),
        *about,
        *(("Passed" if at == 0 else "", trial) for at, trial in enumerate(found["trials"])),
    )
    say("No mistakes found.")


def _show_catalogue(catalogue: dict[str, dict[str, str]]) -> None:
    rows = []
    for kind, entries in catalogue.items():
        rows += [(kind.capitalize(), ""), *((f"  {name}", line) for name, line in entries.items())]
    show_rows(*rows)
