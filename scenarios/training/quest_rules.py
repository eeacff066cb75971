"""A scenario's rule, or the one that a courier has learned: as edges, as a scenario's text and as a picture."""

from pathlib import Path
from typing import Any

import tomlkit

from waimai.model.config.quests.automaton import Automaton
from waimai.model.errors import WaimaiError
from waimai.model.storage import atomic_write
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.registry import PolicyKind, peek_entry
from waimai.scenarios.config.loader import Overrides, Source, load_scenario
from waimai.scenarios.loading.behaviours import need_quest

RULE_FILES = ("automaton.toml", "automaton.png")
PICTURES = (".png", ".svg", ".pdf")


def quest(
    source: Source, *, settings: Overrides = None, picture: str | Path | None = None, overwrite: bool = False
) -> dict[str, Any]:
    """The open `states` and the `edges` of a scenario's quest, or of the rule that a trained courier goes by."""
    entry = peek_entry(str(source), Path.cwd()) if isinstance(source, str | Path) else None
    if entry and entry.weights and entry.kind is PolicyKind.BEHAVIOUR:
        if settings or not (automaton := OptionPolicy.read(entry.weights).automaton).edges:
            fault = "takes no settings" if settings else "has worked out no rule"
            raise WaimaiError(f"The courier in {source} {fault}. Name {source}/scenario.toml for the quest itself.")
    else:
        need_quest(scenario := load_scenario(source, settings), "`waimai quest`")
        automaton = scenario.automaton
    if picture is not None:
        if (path := Path(picture).expanduser()).suffix.lower() not in PICTURES or path.is_dir():
            raise WaimaiError(f"{picture} will not do for a picture. Name a file that ends in {', '.join(PICTURES)}.")
        if path.exists() and not overwrite:
            raise WaimaiError(f"{picture} already exists. Move it, or pass --overwrite.")
        _draw(automaton, path)
    return {"states": automaton.states, "edges": [edge.written() for edge in automaton.folded()]}


def write_rule(automaton: Automaton, folder: Path) -> None:
    with atomic_write(folder / RULE_FILES[0]) as draft:
        draft.write_text(tomlkit.dumps({"quest": {"edges": [edge.written() for edge in automaton.folded()]}}), "utf-8")
    _draw(automaton, folder / RULE_FILES[1])


def _draw(automaton: Automaton, path: Path) -> None:
    from waimai.scenarios.training.quest_picture import draw

    with atomic_write(path) as draft:
        draw(automaton, draft, path.suffix.lower()[1:])
