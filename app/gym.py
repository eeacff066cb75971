"""The ids under which Gymnasium knows waimai's environments."""

from types import ModuleType

ENVIRONMENTS = {
    "waimai/Zones-v0": "waimai.scenarios.envs.zones:ZonesEnv",
    "waimai/Dispatch-v0": "waimai.scenarios.envs.dispatch:DispatchEnv",
    "waimai/Shift-v0": "waimai.scenarios.envs.shift:ShiftEnv",
}


def register_environments(gymnasium: ModuleType) -> None:
    """Add the environments to the registry of `gymnasium`, which is the imported module."""
    for environment_id, entry_point in ENVIRONMENTS.items():
        if environment_id not in gymnasium.registry:
            gymnasium.register(environment_id, entry_point)
