"""The `waimai` command. Each subcommand is a thin shell over the public function of the same name."""

import atexit
import gc
import json
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import waimai
from waimai import display
from waimai.model.errors import WaimaiError, WaimaiWarning, debugging
from waimai.model.memory import rare_collection

app = typer.Typer(
    help="Simulate a food-delivery market: dispatch, pay and privacy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

POLICY_HELP = "A built-in name, an entry point, module:Class, file.py:Class or a training folder."
Scenario = Annotated[str, typer.Argument(help="A scenario file, or a name from `waimai list`.")]
Policy = Annotated[str | None, typer.Option(help=POLICY_HELP)]
Seed = Annotated[int | None, typer.Option(help="By default the scenario's.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, as in couriers.count=500.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the results in this folder.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in --out.")]
Workers = Annotated[int | None, typer.Option(help="Processes; by default one a core.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster: tcp://HOST:PORT, or a scheduler file.")
]
Report = Annotated[
    bool, typer.Option("--report", help="Write an HTML page too: in --out, or else as SCENARIO-report.html.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"waimai {waimai.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def run(
    scenario: Scenario,
    policy: Policy = None,
    seed: Seed = None,
    settings: Settings = None,
    out: Out = None,
    overwrite: Overwrite = False,
    report: Report = False,
    as_json: Json = False,
) -> None:
    """Run a scenario once."""
    page = _claim_page(scenario, out, overwrite) if report else None
    with _stdout_kept_clear(as_json), rare_collection():
        result = waimai.run(scenario, policy, seed=seed, settings=settings, out=out, overwrite=overwrite)
    if page:
        waimai.report(result, page, overwrite=True)
    _show(result.summary, display.show_run, as_json, _kept(out, page))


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
    as_json: Json = False,
) -> None:
    """Compare policies, scenarios or settings on paired seeds."""
    page = _claim_page(scenarios[0], out, overwrite) if report else None
    with _stdout_kept_clear(as_json), display.progress_bar("runs") as progress:
        comparison = waimai.compare(
            scenarios,
            policy,
            arms=_arms(arm or []),
            seeds=seeds,
            seed=seed,
            settings=settings,
            out=out,
            overwrite=overwrite,
            workers=workers,
            cluster=cluster,
            progress=progress,
        )
    if page:
        waimai.report(comparison, page, overwrite=True)
    _show(comparison.summary, display.show_comparison, as_json, _kept(out, page))


@app.command()
def train(
    scenario: Scenario,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default named from the settings.")] = None,
    policy: Policy = None,
    seed: Seed = None,
    episodes: Annotated[int | None, typer.Option(help="After any warm start; by default train.episodes.")] = None,
    start_from: Annotated[
        str | None,
        typer.Option("--from", metavar="WEIGHTS", help="A training folder, a weights file or a shipped name."),
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    resume: Annotated[bool, typer.Option("--resume", help="Carry on from the last checkpoint in --out.")] = False,
    settings: Settings = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Train a dispatcher or a controller. Its folder is then a policy."""
    with _stdout_kept_clear(as_json), display.progress_bar("episodes") as progress:
        evaluation = waimai.train(
            scenario,
            policy,
            out=out,
            seed=seed,
            episodes=episodes,
            start_from=start_from,
            device=device,
            resume=resume,
            settings=settings,
            overwrite=overwrite,
            workers=workers,
            cluster=cluster,
            progress=progress,
        )
    world = f"{evaluation['folder']}/scenario.toml" if settings else scenario
    _show(evaluation, display.show_training, as_json, _next("run", world, "--policy", evaluation["folder"]))


@app.command()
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
    with _stdout_kept_clear(as_json), display.progress_bar("done") as progress:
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
    _show(found.summary, display.show_study, as_json, f"The report is {out / 'report.html'}")


@app.command()
def sweep(
    file: Annotated[Path, typer.Argument(help="A sweep's file; `waimai new sweep NAME` writes one.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default FILE-sweep, beside the file.")] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Run a grid of settings, policies and seeds into one table. Run it again to resume. Exits 1 if a cell failed."""
    with _stdout_kept_clear(as_json), display.progress_bar("cells") as progress:
        found = waimai.sweep(file, out=out, overwrite=overwrite, workers=workers, cluster=cluster, progress=progress)
    _show(found.summary, display.show_sweep, as_json, _kept(found.folder, found.folder / "report.html"))
    raise typer.Exit(int(len(found.failures) > 0))


@app.command("map", context_settings={"ignore_unknown_options": True})  # A box may start with a minus.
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
        _show(waimai.cached_maps(), display.show_maps, as_json)
        return
    if str(source).startswith("--"):
        raise WaimaiError(f"There is no option {source}. See `waimai map --help`.")
    with _stdout_kept_clear(as_json):
        found = waimai.add_map(source, name, edges=edges, crs=crs, area=area, picture=picture, overwrite=overwrite)
    use = f'Use it in a scenario as:\n[map]\nname = "{found["name"]}"'
    _show(found, display.show_map, as_json, None if found["generated"] else use)


@app.command()
def calibrate(
    orders: Annotated[Path, typer.Argument(help="A table of orders: CSV, Parquet or xlsx.")],
    scenario: Annotated[str, typer.Option(help="The scenario that has the map, and all but the demand.")] = "shenzhen",
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default ORDERS-fitted.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Fit generated demand to a log of orders, and show the fit. The folder is then a scenario."""
    with _stdout_kept_clear(as_json):
        found = waimai.calibrate(orders, scenario, out=out, settings=settings, overwrite=overwrite)
    last = f"The report is {found.folder / 'report.html'}\n{_next('run', os.path.relpath(found.folder))}"
    _show(found.summary, display.show_calibration, as_json, last)


@app.command()
def audit(
    run: Annotated[Path, typer.Argument(help="A folder written by `run --out`.")],
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Show who was paid what in a run, and what its platform could find out."""
    with _stdout_kept_clear(as_json):
        found = waimai.audit(run, out=out, overwrite=overwrite)
    _show(found.summary, display.show_audit, as_json, _kept(out))


@app.command()
def view(
    scenarios: Annotated[
        list[str], typer.Argument(help="Scenarios, of which the first is shown; or one or two runs' folders.")
    ],
    policy: Annotated[
        list[str] | None, typer.Option(help=f"{POLICY_HELP} The first is shown, and the page offers all.")
    ] = None,
    beside: Annotated[str | None, typer.Option(help="A policy or a regime to show side by side.")] = None,
    seed: Seed = None,
    settings: Settings = None,
    port: Annotated[int, typer.Option(help="0 takes any free one.")] = 8765,
    host: Annotated[str, typer.Option(help="Any other address lets others in, with no password.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Watch a scenario in the browser, or replay a run."""
    waimai.view(scenarios, policy, beside=beside, seed=seed, settings=settings, host=host, port=port, browser=browser)


@app.command()
def prefer(
    scenario: Scenario,
    policy: Policy = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default SCENARIO-preferences.")] = None,
    answers: Annotated[Path | None, typer.Option("--import", metavar="CSV", help="Take these answers.")] = None,
    scripted: Annotated[
        list[str] | None, typer.Option(metavar="GOAL=WEIGHT", help="Ask a scripted judge who has these goals.")
    ] = None,
    count: Annotated[int, typer.Option(help="The scripted judge's answers.")] = 500,
    runs: Annotated[int, typer.Option(help="Runs to cut clips from, the first time.")] = 40,
    settings: Settings = None,
    port: Annotated[int, typer.Option(help="0 takes any free one.")] = 8766,
    host: Annotated[str, typer.Option(help="Any other address lets others in, with no password.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Say which of two stretches of a run is better, and get a reward that controllers can train on."""
    from waimai.scenarios.loader import parse_overrides

    with _stdout_kept_clear(as_json):
        found = waimai.prefer(
            scenario,
            policy,
            out=out,
            answers=answers,
            scripted=dict(parse_overrides(scripted)) if scripted else None,
            count=count,
            runs=runs,
            settings=settings,
            host=host,
            port=port,
            browser=browser,
            workers=workers,
            progress=display.tenths,
        )
    following = _next("train", scenario, "--policy", "dqn", "--set", f"control.reward={found['folder']}")
    _show(found, display.show_preferences, as_json, found["weights"] and following)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(help="The folder of a run, a comparison, a study or a sweep.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default report.html in the folder; or an .xlsx.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write saved results as one HTML page, or as a workbook."""
    display.say(f"The report is {waimai.report(folder, out, overwrite=overwrite)}")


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
    with _stdout_kept_clear(as_json), display.progress_bar("instances") as progress:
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
    _show(found, display.show_grubhub, as_json, _kept(out))


@app.command()
def check(scenario: Scenario, policy: Policy = None, settings: Settings = None, as_json: Json = False) -> None:
    """Find the mistakes in a scenario, and try a policy on awkward markets."""
    with _stdout_kept_clear(as_json):
        found = waimai.check(scenario, policy, settings=settings)
    _show(found, display.show_check, as_json)


@app.command("list")
def catalogue(as_json: Json = False) -> None:
    """List the bundled scenarios, and the policies that have names."""
    _show(waimai.catalogue(), display.show_catalogue, as_json)


@app.command()
def new(
    kind: Annotated[str, typer.Argument(help="scenario, sweep or policy.")],
    name: Annotated[str, typer.Argument(help="The file to write.")],
    template: Annotated[str | None, typer.Option(help="For a policy: plain, matcher or network.")] = None,
) -> None:
    """Write a scenario, a sweep or a policy to start from."""
    made = waimai.new(kind, name, template=template)
    if kind != "policy":
        display.say(_next("run" if kind == "scenario" else kind, made))
    elif template == "network":
        display.say(
            _next(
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
        display.say(_next("run", "tiny", "--policy", made))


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


def _arms(texts: list[str]) -> dict[str, list[str]]:
    """Split "LABEL KEY=VALUE KEY=VALUE" at the spaces that come before a key, outside brackets and quotes."""
    arms: dict[str, list[str]] = {}
    for text in texts:
        parts = [""]
        for word in text.split():
            inside = sum(map(parts[-1].count, "[{")) > sum(map(parts[-1].count, "]}")) or parts[-1].count('"') % 2
            if "=" in word and not inside:
                parts.append(word)
            else:
                parts[-1] = f"{parts[-1]} {word}".strip()
        if (label := parts[0] or text) in arms or not label.strip():
            raise WaimaiError(f'--arm {text!r}: give each arm a label of its own, as in "small couriers.count=500".')
        arms[label] = parts[1:]
    return arms


@contextmanager
def _stdout_kept_clear(wanted: bool) -> Iterator[None]:
    """Send whatever plugins print, from C or from worker processes too, to standard error."""
    if not wanted:
        yield
        return
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def _show(content: Any, show: Callable[[Any], None], as_json: bool, last_line: str | None = None) -> None:
    if as_json:
        print(json.dumps(content, indent=2, allow_nan=False))
        return
    show(content)
    if last_line:
        display.say(last_line)


def _next(*words: str) -> str:
    return f"Next: {shlex.join(['waimai', *words])}"


def _claim_page(scenario: str, out: Path | None, overwrite: bool) -> Path:
    from waimai.reports.report import claim_file

    if out:
        return out / "report.html"
    claim_file(page := Path(f"{Path(scenario).stem}-report.html"), overwrite=overwrite)
    return page


def _kept(out: Path | None, page: Path | None = None) -> str:
    return "\n".join([f"Results are in {out}"] * bool(out) + [f"The report is {page}"] * bool(page))
