"""Every setting of a learned policy and of its training. Where the study's value is not the default, it is noted."""

from typing import Literal

from pydantic import Field

from waimai.model.config.input_files import PolicyTable
from waimai.model.config.sections import Amount, Count, Positive, Section, Share, Span, Whole


class ActingConfig(Section):
    """How a network's outputs become offers. These are stored with the weights."""

    value_scale: Positive = 10.0
    """A critic's 1 is this much reward."""
    price_range: Span = (0.8, 1.2)
    """The price's mean lies here; a drawn price is clipped to 0 and the upper end."""
    deviation_range: Span = (1e-5, 0.2)
    hold: bool = False
    """Value "no offer" as `holding` does, and leave orders alone until it would. Otherwise it is worth a lost order."""
    nearest: Count | None = None
    """Consider only so many couriers for each order."""


class TrainingConfig(Section):
    """The `[train]` table."""

    episodes: Whole = 1000
    together: Count = 4
    """Episodes played between updates."""
    threads: Count | None = None
    """Torch's threads on a CPU. Resuming is exact only with the same number."""
    orders_per_hour: Span | None = None
    """Generated demand is drawn from this range for each episode; by default it is the scenario's."""
    mixes: bool = True
    """Draw who withholds and who stays home for each episode; otherwise keep the scenario's shares."""

    warm_episodes: Whole = 0
    """Episodes of imitating `teacher` before the others."""
    teacher: PolicyTable = Field(default={"name": "myopic"})
    """A hand rule, written as a `[policy]` table."""
    warm_rate: Positive = 3e-3
    warm_passes: Count = 1
    """Times that each round of the teacher's is learned from."""
    warm_rounds: Count = 3
    """Rounds in one step."""
    top_k: Count = 5

    discount: Share = 0.9
    """Per minute."""
    batch: Count = 512
    replay: Count = 30_000
    rate: Positive = 1e-3
    """The study's is 5e-5."""
    schedule: Literal["exponential", "cosine"] = "exponential"
    decay: Share = 0.99
    """The exponential schedule's factor, every `decay_every` episodes."""
    decay_every: Count = 10
    ramp_share: Share = 0.05
    """The share of episodes over which the cosine schedule warms up."""
    target_step: Share = 0.05
    """The study's is 0.005."""
    step_every_min: Positive = 4.0
    """Simulated minutes for each critic step."""
    epsilon: Share = 0.01
    """The chance that a pair is made irresistible. The study's starts at 1, and decays by 0.99."""
    epsilon_decay: Share = 0.95
    least_epsilon: Share = 0.0005
    freeze_encoders: bool = False

    critic_episodes: Count = 3
    """Before each pricing episode."""
    price_rate: Positive = 5e-5
    price_steps: Whole = 10
    clip: Share = 0.1
    entropy: Amount = 0.001
    trace: Share = 0.9
    """The λ of the advantages."""
    most_kl: Positive = 0.05
    kl_weight: Amount = 1.0

    spread: Positive = 1.2
    """How far `lookahead`'s weights are moved each way in a pair of episodes."""
    evolution_rate: Positive = 14.0
    """Its step, for a difference in reward as large as all the run's costs."""

    evaluate_every: Count = 40
    """Episodes between evaluations, which are also the checkpoints."""
    evaluation_episodes: Count = 4
