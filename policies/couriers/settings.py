"""The settings of couriers who learn in a study: the `[choice]` and `[answers]` tables."""

from typing import Annotated, Literal

from pydantic import Field

from waimai.model.config.input_files import FileKind, InputFile, PluginOptions
from waimai.model.config.sections import Added, Count, Positive, Section, Share


class ChoiceConfig(Section):
    """The `[choice]` table: how couriers choose between sharing their data, withholding it, and staying home.

    Attributes:
        name: The chooser: "thompson", "annealed", or a class of your own.
        options: The keys that the chooser is built with.
        weights: A study's choices.safetensors. With it couriers choose in every run, and without it only in a study.
        outside_per_hour: The outside option: what staying home is worth, in money for each hour of the shift.
        outside_spread: Each courier's outside option is drawn within this share of that.
        weigh: What couriers set against the outside option: all their "pay", or its "surplus" over what they would
            have asked.
        episodes: Training episodes.
        explore: The share of couriers who choose at random in training. Without them, an alternative that everybody
            has left is never found to pay again.
        mixes: Whether each run without `weights` draws a random mix of choices, as in the platform's training.
    """

    name: Annotated[str, InputFile(FileKind.PLUGIN, hashed_as="choice")] = "thompson"
    options: PluginOptions = Field(default={})
    weights: Annotated[str, InputFile(FileKind.WEIGHTS, hashed_as="choices")] | None = None
    outside_per_hour: Annotated[float, Field(ge=-1e9, le=1e9)] = 35.0
    outside_spread: Share = 0.0
    weigh: Literal["pay", "surplus"] = "pay"
    episodes: Count = 300
    explore: Share = 0.02
    mixes: Added[bool] = False


class AcceptanceConfig(Section):
    """The `[answers]` table: how couriers with `acceptance = "learned"` learn to answer offers.

    Attributes:
        weights: A study's answers.safetensors.
        episodes: Training episodes.
        steps: Gradient steps after each episode.
        rate: The learning rate at the start. It falls to 0 along a cosine.
        discount: The discount factor, per minute between a courier's offers.
        temperature: Of the softmax over refusing and accepting, in minutes at the reference wage.
    """

    weights: Annotated[str, InputFile(FileKind.WEIGHTS, hashed_as="answers")] | None = None
    episodes: Count = 60
    steps: Count = 40
    rate: Positive = 2e-3
    discount: Share = 0.9
    temperature: Positive = 0.2
