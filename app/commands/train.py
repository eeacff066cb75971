"""`waimai train`: training a policy."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import waimai
from waimai.commands.common.descriptions import describe_answers
from waimai.commands.common.options import Cluster, Json, Overwrite, Policy, Scenario, Seed, Settings, Workers
from waimai.commands.common.output import print_json, print_next_command, print_text, reserve_stdout
from waimai.commands.common.progress import progress_bar
from waimai.commands.common.tables import Row, print_rows
from waimai.commands.common.trainings import print_trainings
from waimai.model.words import describe_map, number

CHECKPOINT_TITLES = {"start": "Start", "warm_start": "Warm start", "best": "Best", "latest": "Latest"}
WORLD_TITLES = {
    "fleet": "Fleet",
    "minutes": "Minutes",
    "training": "Trains on",
    "evaluation": "Evaluates on",
    "afterwards": "Afterwards",
    "test": "Tests on",
}

app = typer.Typer()


@app.command()
def train(
    scenario: Scenario,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default named from the settings.")] = None,
    policy: Policy = None,
    seed: Seed = None,
    seeds: Annotated[
        int | None, typer.Option(help="Train so many times, from --seed upwards, and compare with best-rule.")
    ] = None,
    test_episodes: Annotated[
        int | None, typer.Option(help="With --seeds, the fresh worlds that test each training; by default 10.")
    ] = None,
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
    """Train a dispatcher, a controller or a courier. Its folder is then a policy."""
    with _reporting_interrupt(), reserve_stdout(as_json), progress_bar("episodes", waits=True) as progress:
        evaluation = waimai.train(
            scenario,
            policy,
            out=out,
            seed=seed,
            seeds=seeds,
            test_episodes=test_episodes,
            episodes=episodes,
            start_from=start_from,
            device=device,
            resume=resume,
            settings=settings,
            overwrite=overwrite,
            workers=workers,
            cluster=cluster,
            progress=progress,
            on_start=_print_worlds,
        )
    if as_json:
        print_json(evaluation)
        return
    if seeds:
        print_trainings(evaluation)
        print_next_command("report", evaluation["folder"])
        return
    print_rows(_evaluation_rows(evaluation))
    # The training folder's copy of the scenario has the `--set` overrides in it.
    trained_scenario = f"{evaluation['folder']}/scenario.toml" if settings else scenario
    print_next_command("run", trained_scenario, "--policy", evaluation["folder"])


def _print_worlds(worlds: dict[str, Any]) -> None:
    rows: list[Row] = [("Map", describe_map(worlds["map"]))]
    for key, title in WORLD_TITLES.items():
        if key in worlds:
            rows.append((title, "\n".join(worlds[key])))
    print_rows(rows)
    print_text("")


@contextmanager
def _reporting_interrupt() -> Iterator[None]:
    """Print what the training noted on a Ctrl-C, which typer would end in silence."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        notes = getattr(interrupt, "__notes__", ["This run wrote no checkpoint."])
        print("Interrupted.", *notes, file=sys.stderr)
        raise


def _evaluation_rows(evaluation: dict[str, Any]) -> list[Row]:
    """The rows for all kinds of training. Each kind's evaluation has only some of the keys."""
    is_quest = "completed" in evaluation
    rows: list[Row] = []
    for key, title in CHECKPOINT_TITLES.items():
        if key in evaluation:
            rows.append((title, _describe_checkpoint(evaluation[key], is_quest=is_quest)))
    for label, rewards in evaluation.get("shifts", {}).items():
        text = f"reward {rewards['reward']:,.6g}, against {rewards['at_rest']:,.6g} with the levers at rest"
        rows.append((label.capitalize(), text))
    if evaluation.get("answers"):
        rows.append(("Reward", f"fitted to answers: {describe_answers(evaluation['answers'])}"))
    if is_quest:
        rows.append(("Completed", f"{evaluation['completed']:.1%} of {evaluation['unseen_shifts']:,} unseen shifts"))
    if evaluation.get("induced"):
        rows.append(("Its rule", _describe_induced_automaton(evaluation["induced"])))
    rows.append(("Time", f"{evaluation['seconds']:,.0f} s, with {evaluation['skipped_steps']} steps skipped"))
    return rows


def _describe_checkpoint(metrics: dict[str, Any], *, is_quest: bool) -> str:
    # A quest's reward is the share of shifts in which it was completed.
    score = f"completed {metrics['reward']:.1%}" if is_quest else f"reward {metrics['reward']:,.6g}"
    parts = [f"{score} at episode {metrics['episode']:,}"]
    for key, share in metrics.items():
        if key.endswith("agreement"):
            title = key.replace("_", "-", 1).replace("_", " ")  # top_1_agreement reads "top-1 agreement".
            parts.append(f"{title} {number(share, '.0%')}")
    return ", ".join(parts)


def _describe_induced_automaton(induced: dict[str, Any]) -> str:
    from waimai.model.config.quests.automaton import OUTCOMES

    agreements = []
    for outcome in OUTCOMES:
        trace_count = induced[outcome]["traces"]
        if trace_count:
            share = number(induced[outcome]["agreement"], ".1%")
            agreements.append(f"{share} of {trace_count:,} {outcome}")
    return f"{induced['states']} open states, and right on {', '.join(agreements)} fresh traces"
