"""Finished cells: a small file each, named by all that its result depends on."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from waimai.model.storage import atomic_write
from waimai.scenarios.loading.scenario import LoadedScenario

FORMAT = 1
UNUSED = ("seed", "train", "study", "presets")


class Cells:
    """Those of one arm."""

    def __init__(self, root: Path, loaded: LoadedScenario) -> None:
        settings = {key: value for key, value in loaded.scenario.to_dict().items() if key not in UNUSED}
        settings["policy"] |= loaded.scenario.policy_keys
        self.folder = root / loaded.fingerprint(settings)[:16]

    def read(self, seed: int) -> dict[str, Any] | None:
        """None if it is not there, or is damaged."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            cell = json.loads((self.folder / f"{seed}.json").read_text("utf-8"))
            if cell["format"] <= FORMAT and cell["check"] == self._check(seed, cell["row"]):
                return cell["row"]
        return None

    def write(self, seed: int, row: dict[str, Any]) -> None:
        with atomic_write(self.folder / f"{seed}.json") as draft:
            draft.write_text(json.dumps({"format": FORMAT, "row": row, "check": self._check(seed, row)}), "utf-8")

    def _check(self, seed: int, row: dict[str, Any]) -> str:
        return hashlib.sha256(json.dumps([self.folder.name, seed, row]).encode()).hexdigest()[:16]
