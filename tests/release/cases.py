"""What the stored examples are made of. `make.py` plays these with a release, and the tests with the present code."""


def dotted(table, prefix=""):
    """Nested settings by their dotted keys, so that `|` merges them key by key."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= dotted(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


SHORT = {"minutes": 20, "demand.orders_per_hour": 150, "couriers.count": 16}
FULLER = {
    "warmup_minutes": 5,
    "cooldown_minutes": 5,
    "minutes": 20,
    "demand": {"preparation_min": 6, "restaurants": 6, "orders_per_hour": 160},
    "couriers": {"count": 24, "speed": [0.85, 1.15], "capacity": [2, 4], "reference_wage": 0.5},
    "rules": {
        "late_after_min": 20,
        "counter_min": 1.5,
        "door_min": 1,
        "route": "flexible",
        "offers_en_route": True,
        "bundle": 3,
        "moves": True,
    },
    "pay.per_minute": 0.5,
    "reward": {"per_order": 9, "per_km": 1.2, "pay": 1, "late": 4, "delay": 0.02, "long_delay": 0, "lost": 10},
}
MONEY = {
    "pay": {"per_minute": 0.4, "per_order": 0.7, "per_km": 0.3, "minimum": 3, "per_hour": 6},
    "reward": {
        "per_order": 9,
        "per_km": 1.3,
        "pay": 0.8,
        "late": 2.5,
        "lost": 7,
        "refusal": 0.3,
        "cancelled": 1.7,
        "delay": 0.03,
        "long_delay": 0.11,
        "long_delay_after_min": 12,
        "price": 0.6,
        "discount": 0.95,
    },
    "regulation": {
        "price_floor": 0.85,
        "hourly_guarantee": 45,
        "equal_pay": True,
        "like_work_min": 4,
        "position_noise_m": 120,
        "position_grid_m": 200,
    },
    "rules.late_after_min": 14,
    "rules.lost_after_min": 3,
    "couriers.count": 14,
    "couriers.reference_wage": 0.7,
    "conditions": {"cancel_share": 0.2, "cancel_after_min": 4},
    "privacy.withhold": 0.25,
}
CONDITIONS = {
    "conditions": {
        "preparation_sigma": 0.3,
        "riding_sigma": 0.2,
        "speed_by_hour": [0.9] * 12 + [1.1] * 12,
        "rain": [{"start": "11:55", "end": "12:05"}],
        "cancel_share": 0.3,
        "cancel_after_min": 5,
        "leave_early_share": 0.3,
    },
    "start_time": "11:50",
    "demand.by_hour": [1] * 12 + [0.6] * 12,
    "demand.hot_spots": [{"start": "11:50", "end": "12:00", "lon": 114.05, "lat": 22.53}],
}
SHIFTS = {
    "couriers.shifts": [
        {"start": "11:50", "end": "12:12", "share": 0.5},
        {"start": "12:05", "end": "13:00", "share": 0.5},
    ],
    "rules": {"route": "trips", "queue": 1, "strict_shifts": True, "dispatch_every": 2},
    "pay.per_hour": 5,
}
QUEST = {
    "minutes": 30,
    "couriers.count": 24,
    "demand.orders_per_hour": 120,
    "battery": {"range_km": 12, "stations": 3, "charge": [0.2, 1]},
    "quest.zones.west": {"lon": 114.045, "lat": 22.532, "km": 1.0},
    "quest.edges": [
        {"at": "start", "when": "picked", "to": "held"},
        {"at": "held", "when": "station", "to": "goal"},
        {"at": "any", "when": "flat", "to": "dead"},
    ],
    "quest.followers": 0.5,
    "quest.bonus": 7,
}
PRICED = dotted(FULLER) | dotted(MONEY)
WITHHOLDERS = {"privacy": {"withhold": 0.4, "stay_home": 0.1}}

# A name, and the policy and settings of its run on `tiny`. The seed is 3.
TABLES = {
    "study_rules": ("myopic", {}),
    "nearest_flat": ("nearest", SHORT | {"policy.pricer": "flat", "couriers.acceptance": "threshold"}),
    "random_ban": ("random", SHORT | {"privacy.regime": "ban", "demand.sample": 0.8}),
    "withholders": ("myopic", SHORT | WITHHOLDERS | {"privacy.cold_start": True, "privacy.summary": "every-round"}),
    "fuller_rules": ("holding", FULLER),
    "money_myopic": ("myopic", PRICED),
    "money_holding": ("holding", PRICED),
    "money_rolling": ("rolling", PRICED),
    "money_lookahead": ("lookahead", PRICED),
    "conditions": ("holding", FULLER | CONDITIONS),
    "shifts_trips": ("myopic", SHORT | SHIFTS),
    "quest_batteries": ("myopic", QUEST | {"regulation.hourly_guarantee": 50}),
    "quest_accept_all": ("accept-all", QUEST),
    "rolling": ("rolling", FULLER),
    "lookahead": ("lookahead", FULLER | WITHHOLDERS),
    "surge": ("surge", FULLER | {"policy.hold_gain": 1, "control.count": 4, "control.noise": 0.2}),
    "attention_study": ("attention", SHORT | WITHHOLDERS),
    "attention_shenzhen": ("attention", FULLER | {"policy": {"weights": "shenzhen", "hold": True, "nearest": 12}}),
}
SEED = 3

# Each replay is small enough to have wrapped round by the checkpoint at which its training is stopped.
NETWORK = SHORT | {
    "minutes": 12,
    "train": {
        "episodes": 8,
        "warm_episodes": 4,
        "together": 2,
        "evaluate_every": 8,
        "evaluation_episodes": 1,
        "batch": 16,
        "replay": 48,
        "price_steps": 2,
        "price_rate": 1e-3,
    },
}
# The template's network with tanh in place of its ReLU. A narrow ReLU network is often linear over a round's pairs, so
# two matchings tie, and the last bit of a matrix product picks one. That bit differs between CPUs.
SMOOTH_NETWORK = "smooth_network.py:Network"
SMALL_ATTENTION = {"policy": {"width": 8, "heads": 1, "waves": 2}}
CONTROLLER = SHORT | {
    "rules.moves": True,
    "train": {"episodes": 8, "together": 2, "evaluate_every": 4, "evaluation_episodes": 1},
    "control": {
        "count": 3,
        "forecast_days": 2,
        "width": 8,
        "siblings": 2,
        "batch": 16,
        "replay": 40,
        "updates": 3,
        "explore_share": 0.9,
        "shift_episodes": 0,
    },
}
MIXED_GOALS = {"control.goals": {"profit": 1, "earnings": 0.2, "equality": 0.5}, "control.local_share": 0.3}
COURIER = QUEST | {
    "train": {"episodes": 4, "together": 1, "evaluate_every": 2, "evaluation_episodes": 1},
    "options": {
        "width": 8,
        "batch": 16,
        "replay": 100,
        "updates": 8,
        "explore_share": 0.9,
        "unseen_episodes": 1,
        "unseen_followers": 0.5,
    },
}
EVOLUTION = FULLER | {
    "minutes": 8,
    "train": {"episodes": 8, "together": 2, "evaluate_every": 4, "evaluation_episodes": 1},
}

# A name, and the policy and settings of its training on `tiny`, and the episode at which it is stopped.
TRAININGS = {
    "attention": ("attention", NETWORK | SMALL_ATTENTION, 8),
    "attention_warm": ("attention", NETWORK | SMALL_ATTENTION | {"train.episodes": 0, "train.evaluate_every": 2}, 2),
    "network": (SMOOTH_NETWORK, NETWORK | {"policy.width": 8}, 8),
    "lookahead": ("lookahead", EVOLUTION, 4),
    "zones_dqn": ("dqn", CONTROLLER | {"control.shift_episodes": 1}, 4),
    "zones_sac": ("sac", CONTROLLER | MIXED_GOALS, 4),
    "zones_ppo": ("ppo", CONTROLLER | {"control.agents": "one"}, 4),
    "quest_options": ("options", COURIER, 2),
    "quest_options_tabular": ("options", COURIER | {"options.form": "tabular"}, 2),
    "quest_flat": ("flat-dqn", COURIER, 2),
    "quest_flat_tabular": ("flat-dqn", COURIER | {"options.form": "tabular"}, 2),
    "quest_hidden": ("options", COURIER | {"quest.hidden": True}, 2),
}

# A name, and the scenario, policy and settings with which the file from each template is run.
SMALL_TOWN = SHORT | {"map": {"generated": True, "extent": [114.04, 22.52, 114.07, 22.545]}}
TEMPLATES = {
    "plain": ("tiny", "plain.py:Plain", SHORT),
    "matcher": ("tiny", "matcher.py:Matcher", SHORT),
    "network": ("tiny", "network.py:Network", SHORT),
    "scenario": ("scenario-template.toml", None, SMALL_TOWN),
}

OWN_TABLES = """\
extends = "tiny"
minutes = 20

[demand]
file = "orders.csv"

[couriers]
file = "couriers.csv"

[privacy]
withhold = 0.5

[policy]
name = "../matcher.py:Matcher"
"""

SWEEP = """\
scenario = "tiny"
policies = ["nearest", "../matcher.py:Matcher"]
seeds = 2

[settings]
minutes = 10

[grid]
couriers.count = [10, 20]
"""
SWEEP_STOPPED_AT = 5

STUDY = {
    "minutes": 8,
    "couriers.count": 20,
    "demand.orders_per_hour": 150,
    "choice.outside_spread": 0.5,  # Near each study's outside option, so that some couriers work and some stay home.
    "study": {"seeds": 2, "inference_seeds": 1, "regret_seeds": 2},
}
LEARNED_STUDY = STUDY | {
    "policy.width": 8,
    "couriers.acceptance": "learned",
    "answers": {"episodes": 3, "steps": 20},
    "choice": {"episodes": 12, "outside_per_hour": 30, "options": {"steps": 2}},
    "study.regimes": ["no-regulation", "consent"],
    "study.pretrain_episodes": 2,
    "study.finetune_episodes": 1,
    "train": {"warm_episodes": 2, "together": 2, "evaluation_episodes": 1, "batch": 8, "replay": 16, "price_steps": 2},
}
RULE_STUDY = STUDY | {
    "choice": {"name": "annealed", "episodes": 4, "outside_per_hour": 60},
    "study.regimes": ["no-regulation", "ban"],
}

# A name, and the policy and settings of its study on `tiny`, and the count and the work at which it is stopped.
STUDIES = {
    "learned": (SMOOTH_NETWORK, LEARNED_STUDY, (22, "learning to choose")),
    "rule": ("myopic", RULE_STUDY, (7, "seeds compared")),
}

PREFERENCES = SHORT | {"rules.moves": True, "control": {"count": 3, "forecast_days": 2}}
JUDGE = {"profit": 1, "earnings": 0.5}
IMPORTED_ANSWERS = "left,right,answer\n0,1,left\n2,1,equal\n0,2,skip\n"

# An id, and the settings of its environment on `tiny`.
ENVIRONMENTS = {
    "waimai/Zones-v0": PREFERENCES,
    "waimai/Dispatch-v0": SHORT,
    "waimai/Shift-v0": QUEST,
}
