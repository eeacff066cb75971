"""Results as a terminal shows them. Users' text is never read as markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table

from waimai.reports.words import left_out, number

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
STUDIED = {"working": ",.1f", "withhold_share": ".1%", "earnings": ",.2f"} | {
    name: COMPARED[name] for name in ("reward", "delivered", "late", "delivery_min")
}


def show_run(summary: dict[str, Any]) -> None:
    def figure(key: str, style: str = ",.0f") -> str:
        return number(summary[key], style)

    money, seconds = summary["currency"], summary["seconds"]
    _rows(
        ("Policy", f"{summary['policy']}, seed {summary['seed']}"),
        *_inputs(summary),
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
        ("Reward", f"{figure('reward')} {money}"),
        ("Time", f"{seconds['simulate']:.2f} s to simulate, {seconds['setup']:.2f} s to set up"),
    )


def show_study(summary: dict[str, Any]) -> None:
    arms: dict[str, Any] = {}
    for row in summary["regimes"]:
        arms.setdefault(row["regime"], {"label": row["regime"], "map": summary["map"], "figures": {}})
        arms[row["regime"]]["figures"][row["figure"]] = row
    show_comparison({"arms": list(arms.values()), "seeds": summary["seeds"]}, STUDIED)
    verdicts: dict[str, list[str]] = {}
    for row in summary["claims"]:
        verdicts.setdefault(row["claim"], []).append(f"{row['verdict']} under {row['regime']}")
    _rows(*((claim, ", ".join(found)) for claim, found in verdicts.items()))
    for caution in summary["cautions"]:
        say(caution)


def show_comparison(summary: dict[str, Any], figures: dict[str, str] = COMPARED) -> None:
    arms, seeds = summary["arms"], summary["seeds"]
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
            table.add_row(
                "", arm["label"], number(figure["mean"], style), difference, f"{low} to {high} {'*' if clear else ' '}"
            )
        table.add_section()
    _console().print(table)
    say(f"Seeds {seeds[0]} to {seeds[-1]}, paired with {arms[0]['label']}. * The interval leaves out 0.")
    for described in dict.fromkeys(_map(arm["map"]) for arm in arms):
        say(f"Map: {described}")


def show_sweep(summary: dict[str, Any]) -> None:
    from waimai.reports.sweep import headlines

    if summary["means"]:
        _frame(headlines(summary))
    runs, failures = len(summary["runs"]), summary["failures"]
    say(f"{runs:,} runs, of which {summary['kept']:,} were done before. ± is half a 95% interval.")
    for described in summary["maps"]:
        say(f"Map: {_map(described)}")
    if failures:
        say(f"{len(failures):,} cells FAILED, and are listed in failures.csv. Running again tries them anew.")
    distinct = {tuple(str(failure[axis]) for axis in summary["axes"]): failure for failure in failures[::-1]}
    for failure in list(distinct.values())[:-6:-1]:
        say(f"  {', '.join(f'{key} {failure[key]}' for key in (*summary['axes'], 'seed'))}: {failure['error']}")


def show_calibration(summary: dict[str, Any]) -> None:
    from waimai.reports.calibration import GAPS, fit_table

    fitted, demand = summary["fitted"], summary["fitted"]["demand"]
    cooking = "not in the log, so as the scenario has it"
    if "preparation_min" in demand:
        cooking = "mean {preparation_min:g} min, shape {preparation_shape:g}".format(**demand)
    _rows(
        *_inputs(summary),
        (
            "Hours",
            "{minutes:g} minutes from {start_time}, up to {demand[orders_per_hour]:,.0f} an hour".format(**fitted),
        ),
        ("Places", f"{summary['restaurants']:,} restaurants"),
        ("Trips", "median {trip_km:g} km, shape {trip_shape:g}".format(**demand)),
        ("Preparation", cooking),
    )
    _frame(fit_table(summary))
    say(GAPS)


def show_map(found: dict[str, Any]) -> None:
    _rows(
        ("Map", _map(found)),
        (
            "Size",
            "{:g} by {:g} km".format(*found["size_km"])
            + f", with {found['street_km']:,.0f} km of street, each way counted",
        ),
        ("Extent", ", ".join(map(str, found["extent"]))),
        ("Routing", f"at {found['scale']} scale"),
        *((title.capitalize(), found[title]) for title in ("file", "picture") if found[title]),
    )


def show_maps(maps: list[dict[str, Any]]) -> None:
    _rows(
        *((found["name"], f"{found['bytes'] / 1e6:.1f} MB  {found['file']}  {found['source'] or ''}") for found in maps)
    )
    if not maps:
        say('There are no maps yet. Fetch one, as in: waimai map "Futian District, Shenzhen, China"')


def _frame(rows: Any) -> None:
    """A DataFrame of text."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for at, name in enumerate(rows):
        table.add_column(name, justify="right" if at else "left", overflow="fold")
    for row in rows.itertuples(index=False):
        table.add_row(*row)
    _console().print(table)


def show_training(evaluation: dict[str, Any]) -> None:
    def line(figures: dict[str, Any]) -> str:
        agreements = [
            f"{key.replace('_', '-', 1).replace('_', ' ')} {number(value, '.0%')}"
            for key, value in figures.items()
            if key.endswith("agreement")
        ]
        return ", ".join([f"reward {figures['reward']:,.6g} at episode {figures['episode']:,}", *agreements])

    stages = {"start": "Start", "warm_start": "Warm start", "best": "Best", "latest": "Latest"}
    _rows(
        *((title, line(evaluation[key])) for key, title in stages.items() if key in evaluation),
        *(
            (label.capitalize(), "reward {reward:,.6g}, against {at_rest:,.6g} with the levers at rest".format(**found))
            for label, found in evaluation.get("shifts", {}).items()
        ),
        *([("Reward", f"fitted to answers: {_answers(evaluation['answers'])}")] if evaluation.get("answers") else []),
        ("Time", f"{evaluation['seconds']:,.0f} s, with {evaluation['skipped_steps']} steps skipped"),
    )


def _answers(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {source.replace('page', 'from the page')}" for source, count in counts.items())


def show_preferences(found: dict[str, Any]) -> None:
    answers = _answers(found["answers"])
    weights = ", ".join(f"{goal} {weight:z.2f}" for goal, weight in (found["weights"] or {}).items())
    _rows(("Clips", f"{found['clips']:,}"), ("Answers", answers or "none yet"), ("Closest mix", weights or "-"))


def tenths(done: int, total: int, remark: str) -> None:
    """Progress for a command that goes on to serve a page."""
    if 10 * done // total > 10 * (done - 1) // total:
        _console(stderr=True).print(f"{done}/{total} {remark}")


def show_audit(summary: dict[str, Any]) -> None:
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
            _console().print(table)
    say(f"Gini of working couriers' earnings: {number(summary['gini'], '.3f')}")


def _cell(key: str, value: str | float | None) -> str:
    if isinstance(value, str | int):
        return str(value)
    return number(value, ".0%" if key.endswith("share") else ".2f" if key.endswith("hour") else ".3f")


def show_grubhub(found: dict[str, Any]) -> None:
    table = Table("instances", "", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("minutes to the door", "undelivered"):
        table.add_column(title, justify="right")
    for row in found["table"]:
        table.add_row(
            row["set"], row["method"], number(row["delivery_min"], ".2f"), number(row["undelivered_share"], ".2%")
        )
    _console().print(table)
    say(f"All {len(found['instances'])} solutions pass the checker. {found['seconds']:,.0f} s in all.")


def show_check(found: dict[str, Any]) -> None:
    _rows(
        ("Policy", found["policy"]),
        *_inputs(found, columns=True),
        ("Run", f"{found['couriers']:,} couriers and {found['orders']:,} orders in {found['minutes']:g} minutes"),
        *(("Passed" if at == 0 else "", trial) for at, trial in enumerate(found["trials"])),
    )
    say("No mistakes found.")


def show_catalogue(catalogue: dict[str, dict[str, str]]) -> None:
    rows = []
    for kind, entries in catalogue.items():
        rows += [(kind.capitalize(), ""), *((f"  {name}", line) for name, line in entries.items())]
    _rows(*rows)


def say(text: str) -> None:
    _console().print(text, soft_wrap=True)


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int, str], None]]:
    """A bar on standard error. A log file gets a line for each tenth instead."""
    console, tenths = _console(stderr=True), set()
    columns = BarColumn(), MofNCompleteColumn(), TextColumn(unit), TimeElapsedColumn(), TimeRemainingColumn()
    remarks = TextColumn("{task.description}", markup=False)
    with Progress(*columns, remarks, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)

        def update(done: int, total: int, remark: str) -> None:
            bar.update(task, completed=done, total=total, description=remark)
            if remark and not console.is_terminal and (tenth := (total, 10 * done // max(total, 1))) not in tenths:
                tenths.add(tenth)
                console.print(f"{done}/{total} {unit}, {remark}")

        yield update


def _inputs(found: dict[str, Any], *, columns: bool = False) -> Iterator[tuple[str, str]]:
    yield "Map", _map(found["map"])
    for kind in ("order", "courier", "restaurant"):
        if rows := found.get(f"{kind}_file"):
            yield f"{kind.capitalize()} file", left_out(rows)
            if columns:
                yield "", "; ".join(f"{field} from {header!r}" for field, header in rows["columns"].items())
            if rows.get("unread"):
                yield "", f"Not read: {', '.join(rows['unread'])}"


def _map(found: dict[str, Any]) -> str:
    size = f"{found['nodes']:,} junctions, {found['edges']:,} streets"
    if not found["edges"]:
        return f"{found['name']}, {found['nodes']:,} places joined by straight lines"
    if found["generated"]:
        return f"a GENERATED city of {size}"
    return f"{found['name']}, {size} (cut as closed or unreachable: {found['cut_nodes']:,} and {found['cut_edges']:,})"


def _rows(*rows: tuple[str, str]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    _console().print(table)


def _console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 120
    return console
