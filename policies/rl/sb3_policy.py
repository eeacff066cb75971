"""Loading and running the policy of an agent that Stable-Baselines3 (SB3) saved. Loading runs code from the file."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError, warn
from waimai.policies.rl.devices import CPU, torch_seed, torch_threads

try:
    from gymnasium.spaces import Box
    from stable_baselines3.common.save_util import load_from_zip_file
    from stable_baselines3.common.vec_env import VecNormalize
except ImportError:
    raise WaimaiError("A saved agent needs Stable-Baselines3: pip install 'waimai[learning]'") from None

# Only training needs these. They may be pickled functions, which another version of Python cannot read.
SCHEDULES = ("learning_rate", "lr_schedule", "clip_range", "clip_range_vf")


class Sb3Policy:
    """A saved agent's policy, on the CPU. It takes its most likely action, so a seed always gives the same run.

    Args:
        path: The agent's file.
        vec_normalize: The file that `VecNormalize.save` wrote, if the agent was trained on normalised observations.

    Attributes:
        observation_space: That of the environment that it was trained on.
        action_space: Likewise.
    """

    def __init__(self, path: Path, vec_normalize: str | None) -> None:
        self._name = path.name
        try:
            data, self._policy = _load_policy(path)
        except Exception as error:  # Unpickling can raise anything.
            raise WaimaiError(
                f"{path} could not be loaded ({type(error).__name__}: {_first_line(error)}). It needs the classes "
                "and the libraries that it was trained with. Install those, or save the agent again with these."
            ) from error
        self.observation_space = self._policy.observation_space
        self.action_space = self._policy.action_space
        if self.action_space != Box(-1, 1, self.action_space.shape):
            raise WaimaiError(f"{path.name} does not act with numbers from -1 to 1. Train it with no action wrapper.")
        self._normalizer = self._load_normalizer(Path(vec_normalize)) if vec_normalize else None
        if not vec_normalize and _saw_normalized_observations(data):
            warn(f"{path.name} was trained under VecNormalize. Give its statistics as policy.vec_normalize.")

    def act(self, observation: Any, state: Any) -> tuple[Floats, Any]:
        """Return the action for an observation, or one for each of a batch, and a recurrent policy's next state.

        Args:
            observation: As the environment gives it.
            state: What the last call of this episode returned. It is None in the first.
        """
        if self._normalizer:
            observation = self._normalizer.normalize_obs(observation)
        with torch_threads(1):  # Sums then add up in one order, in any process.
            action, next_state = self._policy.predict(observation, state, deterministic=True)
        if not np.isfinite(action).all():
            raise WaimaiError(f"{self._name} gave an action that is not a number. Its training may have diverged.")
        return action, next_state

    def _load_normalizer(self, path: Path) -> Any:
        """`VecNormalize.load` does the same, but demands an environment to wrap."""
        advice = "Give the file that VecNormalize.save() wrote in this agent's training."
        try:
            normalizer = pickle.loads(path.read_bytes())
        except Exception as error:
            reason = _first_line(error)
            raise WaimaiError(f"policy.vec_normalize: {path} could not be read ({reason}). {advice}") from error
        if not isinstance(normalizer, VecNormalize) or normalizer.observation_space != self.observation_space:
            raise WaimaiError(f"policy.vec_normalize: {path} has no statistics of what {self._name} observes. {advice}")
        return normalizer


def _load_policy(path: Path) -> tuple[dict[str, Any], Any]:
    """The file's attributes, and its policy.

    An algorithm's `load` would need to be told the algorithm, and would allocate its replay buffer.
    """
    data, parameters, _ = load_from_zip_file(path, device=CPU, custom_objects=dict.fromkeys(SCHEDULES))
    keywords = dict(data["policy_kwargs"])
    if data["use_sde"]:  # PPO and A2C keep it apart from the other keywords.
        keywords["use_sde"] = True
    with torch_seed(0):  # The weights that it draws are replaced.
        policy = data["policy_class"](data["observation_space"], data["action_space"], lambda _: 0.0, **keywords)
    policy.load_state_dict(parameters["policy"])
    return data, policy


def _saw_normalized_observations(data: dict[str, Any]) -> bool:
    """PPO and A2C store an original observation only under `VecNormalize`. Off-policy algorithms always store one."""
    return "gae_lambda" in data and data.get("_last_original_obs") is not None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
