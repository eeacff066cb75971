"""`waimai tune`: a search for a policy's best keys."""

from typing import Annotated, Any

import typer

import waimai
from waimai.commands.common.options import Cluster, Json, Out, Overwrite, Policy, Scenario, Settings, Workers
from waimai.commands.common.output import print_json, print_locations, print_text, reserve_stdout
from waimai.commands.common.progress import progress_bar
from waimai.commands.common.tables import make_table, print_table
from waimai.model.errors import WaimaiError
from waimai.model.words import describe_map

app = typer.Typer()


@app.command()
def tune(
    scenario: Scenario,
    policy: Policy = None,
    trials: Annotated[int, typer.Option(help="How many sets of keys to try.")] = 60,
    seeds: Annotated[int, typer.Option(help="How many training seeds each trial runs.")] = 2,
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LOW:HIGH[:log]", help="Tune only the keys so named, in these ranges."),
    ] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Find one set of keys for all these settings.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The search's seed; by default the scenario's.")] = None,
    settings: Settings = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Search for a policy's best keys, on training seeds. With --out, run it again to resume."""
    with reserve_stdout(as_json), progress_bar("runs") as progress:
        tuning = waimai.tune(
            scenario,
            policy,
            trials=trials,
            seeds=seeds,
            keys=dict(map(_parse_range, key or [])),
            vary=dict(map(_parse_varied, vary or [])),
            seed=seed,
            settings=settings,
            out=out,
            overwrite=overwrite,
            workers=workers,
            cluster=cluster,
            progress=progress,
        )
    if as_json:
        print_json(tuning.summary)
        return
    _print_final(tuning.summary)
    _print_keys(tuning.summary)
    print_locations(results=out)


def _parse_range(text: str) -> tuple[str, Any]:
    """A `--key`'s name, and its range."""
    name, _, span = text.partition("=")
    parts = span.split(":")
    if not name.strip() or len(parts) < 2:
        raise WaimaiError(f"--key {text!r} is not NAME=LOW:HIGH. Write it as in --key urgency=0:2.")
    return name.strip().removeprefix("policy."), tuple(map(_parse_value, parts))


def _parse_varied(text: str) -> tuple[str, list[Any]]:
    """A `--vary`'s dotted key, and its values."""
    key, _, listed = text.partition("=")
    if not key.strip() or not listed.strip():
        raise WaimaiError(f"--vary {text!r} is not KEY=A,B. Write it as in --vary couriers.count=500,1000.")
    values = _parse_value(f"[{listed}]")
    if not isinstance(values, list):  # Text without quotes is not TOML.
        values = [_parse_value(value) for value in listed.split(",")]
    return key.strip(), values


def _parse_value(text: str) -> Any:
    """A value, read as `--set` reads it."""
    from waimai.scenarios.config.overrides import parse_value

    return parse_value(text.strip())


def _print_final(summary: dict[str, Any]) -> None:
    winner = summary["winner"]
    table = make_table()
    table.add_column("trial", overflow="fold")
    for title in ("reward", "gain", "95% interval"):
        table.add_column(title, justify="right", no_wrap=True)
    start, *challengers = summary["finalists"]
    table.add_row("0, as it stood", f"{start['reward']:,.1f}")
    for finalist in challengers:
        table.add_row(str(finalist["trial"]), *_gain_cells(finalist))
    for varied in summary["varied"]:
        table.add_row(f"{winner['trial']}, with {varied['setting']}", *_gain_cells(varied))
    print_table(table)

    seed_count = len(summary["final_seeds"])
    print_text(f"The best of {summary['trials']} trials, on {seed_count} further training seeds, paired with trial 0.")
    if winner["trial"] == 0:
        print_text("No trial beats the policy as it stood.")
    elif winner["low"] > 0:
        print_text(f"Trial {winner['trial']} wins.")
    else:
        print_text(f"Trial {winner['trial']} wins, but its gain may be noise. More --seeds would tell.")
    print_text(f"Map: {describe_map(summary['map'])}")


def _gain_cells(row: dict[str, Any]) -> list[str]:
    return [f"{row['reward']:,.1f}", f"{row['gain']:+,.1f}", f"{row['low']:+,.1f} to {row['high']:+,.1f}"]


def _print_keys(summary: dict[str, Any]) -> None:
    import tomlkit

    purpose = "run these keys as --policy best-rule" if "best_rule" in summary["table"] else "use these keys"
    print_text(f"To {purpose}, put this in the scenario's file:\n")
    print_text(tomlkit.dumps(summary["table"]))
