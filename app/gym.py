"""Telling Gymnasium of the environments, without making every user of waimai wait for its import."""

import importlib.util
import sys
from typing import Any

ENVIRONMENTS = {
    "waimai/Zones-v0": "waimai.scenarios.envs.zones:ZonesEnv",
    "waimai/Dispatch-v0": "waimai.scenarios.envs.dispatch:DispatchEnv",
    "waimai/Shift-v0": "waimai.scenarios.envs.shift:ShiftEnv",
}


def announce() -> None:
    """Now if it is imported, and otherwise as soon as it is."""
    if (gymnasium := sys.modules.get("gymnasium")) is None:
        sys.meta_path.insert(0, _Watch())
        return
    for name, home in ENVIRONMENTS.items():
        if name not in gymnasium.registry:
            gymnasium.register(name, home)


class _Watch:
    looking = False

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "gymnasium" or self.looking:
            return None
        self.looking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.looking = False
        if spec:
            load = spec.loader.exec_module

            def load_and_announce(module: Any) -> None:
                load(module)
                announce()

            spec.loader.exec_module = load_and_announce
        return spec
