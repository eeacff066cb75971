"""The page of the trainings from several seeds."""

import pandas as pd

from waimai.model.words import number
from waimai.reports.markup import Tile, caution, document, paragraph, section, table, tiles
from waimai.reports.plotting import svg
from waimai.reports.streets import map_name
from waimai.reports.words import describe_difference, score_style, short_name
from waimai.scenarios.training.seed_picture import draw_curves
from waimai.scenarios.training.seed_results import Trainings


def trainings_page(results: Trainings) -> str:
    """The test's result, the learning curves and each training's own figures, as an HTML page."""
    summary = results.summary
    seeds = summary["seeds"]
    baseline = summary["baseline"]
    title = f"{short_name(summary['policy'])}, trained {len(seeds)} times"
    parts = [
        paragraph(
            f"Training seeds {seeds[0]} to {seeds[-1]}, for {summary['episodes']:,} episodes each, on "
            f"{map_name(summary['map'])}. The score is the figure {summary['figure']!r}. waimai {summary['version']}."
        ),
        tiles(_test_tiles(results)),
    ]
    if not baseline:
        parts.append(caution("There is no baseline, as the scenario has no [best_rule]."))
    curves = section(
        "Learning curves",
        "Each training is evaluated on worlds of its own. The bands are 95% intervals over the trainings.",
        svg(draw_curves(results.curves, results.evaluations, summary)),
    )
    each_training = section(
        "Each training",
        "Its best weights were chosen by its evaluations, which therefore overstate them. These are their means on "
        f"fresh worlds, of which each training has {summary['test_episodes']:,}.",
        table(_training_rows(results)),
    )
    return document(title, *parts, curves, each_training)


def _test_tiles(results: Trainings) -> list[Tile]:
    summary = results.summary
    test = summary["test"]
    style = score_style(summary["figure"], test)
    ends = f"{number(test['score_low'], style)} to {number(test['score_high'], style)}"
    found = [Tile("Best weights, on fresh worlds", number(test["score"], style), f"95% interval: {ends}")]
    if summary["baseline"]:
        difference, ends = describe_difference(test, style)
        found.append(Tile(f"Baseline: {summary['baseline']}", number(test["baseline"], style), "on the same worlds"))
        found.append(Tile("Difference", difference, f"95% interval: {ends}"))
    return found


def _training_rows(results: Trainings) -> pd.DataFrame:
    style = score_style(results.summary["figure"], results.summary["test"])
    styles = {"seed": ".0f", "best_episode": ",.0f", "score": style, "baseline": style, "difference": f"+{style}"}
    columns = {}
    for name, values in results.trainings.dropna(axis="columns", how="all").items():
        columns[name] = [number(value, styles[name]) for value in values]
    return pd.DataFrame(columns)
