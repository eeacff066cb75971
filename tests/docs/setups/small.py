"""Small stand-ins for the bundled scenarios, so that a long command can be tested just as it is written."""

import tomllib
from pathlib import Path

import tomlkit

import waimai
from waimai.scenarios.config import layers, loader

FUTIAN_EXTENT = [113.986, 22.505, 114.100, 22.590]
SMALL_TIMES = {"minutes": 15, "warmup_minutes": 0, "cooldown_minutes": 0}
SMALL_TABLES = {
    "demand": {"orders_per_hour": 60, "restaurants": 10, "hot_spots": []},
    "couriers": {"count": 20, "shifts": []},
    "train": {"episodes": 2, "together": 2, "evaluation_episodes": 1, "threads": 1},
    "control": {"every_min": 2.5, "forecast_days": 2, "shift_episodes": 0},
    "options": {"unseen_episodes": 1},
    "choice": {"episodes": 4},
    "study": {"seeds": 2, "inference_seeds": 0, "regret_seeds": 2, "finetune_episodes": 0, "settle_episodes": 2},
}


def small_scenarios(request):
    """For the rest of the page, each bundled name means a short run of a few couriers in a generated town."""
    folder = Path("small-scenarios").resolve()
    folder.mkdir()
    for path in layers.BUNDLED.glob("*.toml"):
        settings = tomllib.loads(path.read_text("utf-8"))
        settings |= SMALL_TIMES
        if "map" in settings:
            settings["map"] = {"generated": True, "extent": FUTIAN_EXTENT, "junctions": 300}
        for table, keys in SMALL_TABLES.items():
            settings[table] = settings.get(table, {}) | keys
        (folder / path.name).write_text(tomlkit.dumps(settings), "utf-8")
    monkeypatch = request.getfixturevalue("monkeypatch")
    for module in (layers, loader):
        monkeypatch.setattr(module, "BUNDLED", folder)
    assert waimai.load_scenario("shenzhen").minutes == SMALL_TIMES["minutes"]  # Or the page would run for hours.
