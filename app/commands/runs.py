"""Running, comparing, watching and reporting."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Table

import waimai
from waimai.commands.display import (
    console,
    inputs_of,
    kept,
    map_line,
    progress_bar,
    say,
    show,
    show_rows,
    stdout_kept_clear,
)
from waimai.commands.options import (
    POLICY_HELP,
    Cluster,
    Json,
    Out,
    Overwrite,
    Policy,
    Report,
    Scenario,
    Seed,
    Settings,
    Workers,
)
from waimai.model.errors import WaimaiError
from waimai.model.memory import rare_collection
from waimai.reports.words import number

# The figures of a comparison that fit a screen, with their formats.
COMPARED = {
    "reward": ",.0f",
    "delivered": ",.1f",
    "lost": ",.1f",
    "late": ",.1f",
    "refusals": ",.1f",
    "pay": ",.0f",
    "delivery_min": ".2f",
}


OF_QUESTS = {
    "quests_won": ",.1f",
    "bonus": ",.0f",
    "completed": ".1%",
    "supply_hours": ",.1f",
    "earnings_per_hour": ",.2f",
    "follower_earnings_per_hour": ",.2f",
}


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
    with stdout_kept_clear(as_json), rare_collection():
        result = waimai.run(scenario, policy, seed=seed, settings=settings, out=out, overwrite=overwrite)
    if page:
        waimai.report(result, page, overwrite=True)
    show(result.summary, _show_run, as_json, kept(out, page))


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
    with stdout_kept_clear(as_json), progress_bar("runs") as progress:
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
    show(comparison.summary, show_comparison, as_json, kept(out, page))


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


def report(
    folder: Annotated[Path, typer.Argument(help="The folder of a run, a comparison, a study or a sweep.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default report.html in the folder; or an .xlsx.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write saved results as one HTML page, or as a workbook."""
    say(f"The report is {waimai.report(folder, out, overwrite=overwrite)}")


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


def _claim_page(scenario: str, out: Path | None, overwrite: bool) -> Path:
    from waimai.reports.report import claim_file

    if out:
        return out / "report.html"
    claim_file(page := Path(f"{Path(scenario).stem}-report.html"), overwrite=overwrite)
    return page


def _show_run(summary: dict[str, Any]) -> None:
    def figure(key: str, style: str = ",.0f") -> str:
        return number(summary[key], style)

    money, seconds = summary["currency"], summary["seconds"]
    won = f"{figure('quests_won')} won, for {figure('bonus')} {money}"
    won += f"; {figure('completed', '.0%')} of its followers won" * (summary["completed"] is not None)
    show_rows(
        ("Policy", f"{summary['policy']}, seed {summary['seed']}"),
        *inputs_of(summary),
        (
            "Orders",
            f"{figure('orders')}: {figure('delivered')} delivered ({figure('late')} late), {figure('lost')} lost"
            + f", {figure('cancelled')} cancelled" * bool(summary["cancelled"]),
        ),
        (
            "To the door",
            f"mean {figure('delivery_min', '.1f')} min, median {figure('delivery_median_min', '.1f')}, "
            f"90th percentile {figure('delivery_p90_min', '.1f')}",
        ),
        ("Offers", f"{figure('offers')}, of which {figure('refusals')} refused"),
        (
            "Couriers",
            f"{figure('couriers')}: working {figure('utilisation', '.0%')} of the time, "
            f"{figure('orders_per_courier_hour', '.1f')} orders an hour each",
        ),
        ("Pay", f"{figure('pay')} {money}, {figure('cost_per_order', '.2f')} an order"),
        *[
            (
                "Quest",
                won,
            )
        ]
        * bool(summary["quests_won"] or summary["completed"] is not None),
        ("Reward", f"{figure('reward')} {money}"),
        ("Time", f"{seconds['simulate']:.2f} s to simulate, {seconds['setup']:.2f} s to set up"),
    )


def show_comparison(summary: dict[str, Any], figures: dict[str, str] | None = None) -> None:
    arms, seeds = summary["arms"], summary["seeds"]
    has_quest = not figures and any(
        arm["figures"][name]["mean"] for arm in arms for name in ("quests_won", "follower_earnings_per_hour")
    )
    figures = figures or COMPARED | (OF_QUESTS if has_quest else {})
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("figure", no_wrap=True)
    table.add_column("arm", overflow="fold")
    for title in ("mean", "difference", "95% interval"):
        table.add_column(title, justify="right", no_wrap=True)
    for name, style in figures.items():
        if all(abs(arm["figures"][name]["difference"] or 0) < 100 for arm in arms):
            style = style.replace(".0f", ".1f")
        table.add_row(name, arms[0]["label"], number(arms[0]["figures"][name]["mean"], style))
        for arm in arms[1:]:
            figure = arm["figures"][name]
            difference, low, high = (number(figure[key], f"+{style}") for key in ("difference", "low", "high"))
            clear = figure["low"] is not None and figure["low"] * figure["high"] > 0
            interval = "" if figure["low"] is None else f"{low} to {high} {'*' if clear else ' '}"
            table.add_row("", arm["label"], number(figure["mean"], style), difference, interval)
        table.add_section()
    console().print(table)
    say(f"Seeds {seeds[0]} to {seeds[-1]}, paired with {arms[0]['label']}. * The interval leaves out 0.")
    for described in dict.fromkeys(map_line(arm["map"]) for arm in arms):
        say(f"Map: {described}")
