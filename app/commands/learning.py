"""Training, preferences and quests."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import waimai
from waimai.commands.display import next_step, progress_bar, show, show_rows, stdout_kept_clear, tenths
from waimai.commands.options import Cluster, Json, Overwrite, Policy, Scenario, Seed, Settings, Workers
from waimai.model.config.quests.automaton import OUTCOMES
from waimai.reports.words import number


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
    """Train a dispatcher, a controller or a courier. Its folder is then a policy."""
    with stdout_kept_clear(as_json), progress_bar("episodes") as progress:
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
    config = f"{evaluation['folder']}/scenario.toml" if settings else scenario
    show(evaluation, _show_training, as_json, next_step("run", config, "--policy", evaluation["folder"]))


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
    from waimai.scenarios.config.loader import parse_overrides

    with stdout_kept_clear(as_json):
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
            progress=tenths,
        )
    following = next_step("train", scenario, "--policy", "dqn", "--set", f"control.reward={found['folder']}")
    show(found, _show_preferences, as_json, found["weights"] and following)


def quest(
    source: Annotated[str, typer.Argument(help="A scenario, or the folder of a trained courier.")],
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")] = None,
    settings: Settings = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the picture.")] = False,
    as_json: Json = False,
) -> None:
    """Show a quest's automaton, or the one that a courier has worked out."""
    found = waimai.quest(source, settings=settings, picture=picture, overwrite=overwrite)
    show(found, _show_quest, as_json, f"The picture is {picture}" if picture else None)


def _show_quest(found: dict[str, Any]) -> None:
    show_rows(*((edge["at"], edge["when"], f"→ {edge['to']}") for edge in found["edges"]))


def _quest_lines(evaluation: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "completed" in evaluation:
        yield "Completed", "{completed:.1%} of {unseen_shifts:,} unseen shifts".format(**evaluation)
    if induced := evaluation.get("induced"):
        classes = (
            f"{number(induced[name]['agreement'], '.1%')} of {induced[name]['traces']:,} {name}"
            for name in OUTCOMES
            if induced[name]["traces"]
        )
        yield "Its rule", f"{induced['states']} open states, and right on {', '.join(classes)} fresh traces"


def _show_training(evaluation: dict[str, Any]) -> None:
    def line(figures: dict[str, Any]) -> str:
        agreements = [
            f"{key.replace('_', '-', 1).replace('_', ' ')} {number(value, '.0%')}"
            for key, value in figures.items()
            if key.endswith("agreement")
        ]
        got = f"completed {figures['reward']:.1%}" if "completed" in evaluation else f"reward {figures['reward']:,.6g}"
        return ", ".join([f"{got} at episode {figures['episode']:,}", *agreements])

    stages = {"start": "Start", "warm_start": "Warm start", "best": "Best", "latest": "Latest"}
    show_rows(
        *((title, line(evaluation[key])) for key, title in stages.items() if key in evaluation),
        *(
            (label.capitalize(), "reward {reward:,.6g}, against {at_rest:,.6g} with the levers at rest".format(**found))
            for label, found in evaluation.get("shifts", {}).items()
        ),
        *([("Reward", f"fitted to answers: {_answers(evaluation['answers'])}")] if evaluation.get("answers") else []),
        *_quest_lines(evaluation),
        ("Time", f"{evaluation['seconds']:,.0f} s, with {evaluation['skipped_steps']} steps skipped"),
    )


def _answers(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {source.replace('page', 'from the page')}" for source, count in counts.items())


def _show_preferences(found: dict[str, Any]) -> None:
    answers = _answers(found["answers"])
    weights = ", ".join(f"{goal} {weight:z.2f}" for goal, weight in (found["weights"] or {}).items())
    show_rows(("Clips", f"{found['clips']:,}"), ("Answers", answers or "none yet"), ("Closest mix", weights or "-"))
