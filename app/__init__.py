"""waimai: a simulator of food-delivery markets. The names here are the public interface; all else may change."""

import importlib
from typing import TYPE_CHECKING, Any

from waimai.gym import announce as _announce

if TYPE_CHECKING:
    from waimai.maps import add_map as add_map
    from waimai.maps import cached_maps as cached_maps
    from waimai.model.behaviour.acceptance import Proposals as Proposals
    from waimai.model.errors import WaimaiError as WaimaiError
    from waimai.model.errors import WaimaiWarning as WaimaiWarning
    from waimai.model.market.decisions import Move as Move
    from waimai.model.market.decisions import Offer as Offer
    from waimai.model.market.market import Market as Market
    from waimai.model.market.quotes import Quotes as Quotes
    from waimai.model.quests.situations import Situations as Situations
    from waimai.policies.dispatch.neural.pairs import Pairs as Pairs
    from waimai.policies.zones.view import Levers as Levers
    from waimai.policies.zones.view import ZoneView as ZoneView
    from waimai.reports.report import calibrate as calibrate
    from waimai.reports.report import report as report
    from waimai.reports.report import study as study
    from waimai.reports.report import sweep as sweep
    from waimai.scaffold import new as new
    from waimai.scenarios.config.loader import load_scenario as load_scenario
    from waimai.scenarios.envs.mesa_model import Model as Model
    from waimai.scenarios.envs.mesa_model import make_model as make_model
    from waimai.scenarios.envs.zones import ParallelZones as ParallelZones
    from waimai.scenarios.experiments.audit.audit import Audit as Audit
    from waimai.scenarios.experiments.audit.audit import audit as audit
    from waimai.scenarios.experiments.calibration import Calibration as Calibration
    from waimai.scenarios.experiments.check import catalogue as catalogue
    from waimai.scenarios.experiments.check import check as check
    from waimai.scenarios.experiments.compare import Comparison as Comparison
    from waimai.scenarios.experiments.compare import compare as compare
    from waimai.scenarios.experiments.grubhub import grubhub as grubhub
    from waimai.scenarios.experiments.run import run as run
    from waimai.scenarios.experiments.study.study import Study as Study
    from waimai.scenarios.experiments.sweep.sweep import Sweep as Sweep
    from waimai.scenarios.results.result import Result as Result
    from waimai.scenarios.results.result import load_result as load_result
    from waimai.scenarios.training.quest_rules import quest as quest
    from waimai.scenarios.training.train import train as train
    from waimai.viewer.judging.prefer import prefer as prefer
    from waimai.viewer.view import view as view

# Imported on first use: `waimai --help` should not wait for Mesa, nor a hand rule for torch.
_HOMES = {
    "maps": ("add_map", "cached_maps"),
    "model.market.decisions": ("Move", "Offer"),
    "model.errors": ("WaimaiError", "WaimaiWarning"),
    "model.market.market": ("Market",),
    "model.behaviour.acceptance": ("Proposals",),
    "model.quests.situations": ("Situations",),
    "model.market.quotes": ("Quotes",),
    "policies.zones.view": ("Levers", "ZoneView"),
    "policies.dispatch.neural.pairs": ("Pairs",),
    "reports.report": ("calibrate", "report", "study", "sweep"),
    "scaffold": ("new",),
    "scenarios.experiments.audit.audit": ("Audit", "audit"),
    "scenarios.experiments.calibration": ("Calibration",),
    "scenarios.experiments.check": ("catalogue", "check"),
    "scenarios.experiments.compare": ("Comparison", "compare"),
    "scenarios.envs.zones": ("ParallelZones",),
    "scenarios.experiments.grubhub": ("grubhub",),
    "scenarios.config.loader": ("load_scenario",),
    "scenarios.training.quest_rules": ("quest",),
    "scenarios.results.result": ("Result", "load_result"),
    "scenarios.envs.mesa_model": ("Model", "make_model"),
    "scenarios.experiments.run": ("run",),
    "scenarios.experiments.study.study": ("Study",),
    "scenarios.experiments.sweep.sweep": ("Sweep",),
    "scenarios.training.train": ("train",),
    "viewer.judging.prefer": ("prefer",),
    "viewer.view": ("view",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names if name != "ParallelZones")  # It needs an extra.
_announce()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("waimai")
    for module, names in _HOMES.items():
        if name in names:
            if module.startswith("scenarios."):
                # On import Mesa searches all loaded modules for each frame of the stack, so it goes first.
                importlib.import_module("mesa")
            return getattr(importlib.import_module(f"waimai.{module}"), name)
    raise AttributeError(f"module 'waimai' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "ParallelZones"]
