"""A scenario's `best-rule` against the other rules as `waimai tune` left them, on 20 unseen seeds.

python benchmarks/best_rule.py futian
python benchmarks/best_rule.py study-peak --set couriers.count=500
"""

import argparse
from pathlib import Path
from typing import Any

from policy_table import FIRST_SEED, SEEDS, print_table

import waimai

EXPLOITS = Path(__file__).with_name("exploits.py")

# Each row's `[policy]`. A tuning's keys that can have no effect there are left out.
RIVALS: dict[str, dict[str, dict[str, Any]]] = {
    "futian": {
        "`holding`, tuned": {
            "name": "holding",
            "early_bar": 0.9635,
            "late_bar": 1.645,
            "patience_min": 6.679,
            "margin_min": 5.617,
            "lead_min": 3.561,
            "slack_min": 0.9356,
            "stake": 0.08585,
            "least_price": 0.8685,
            "markup": 0.9902,
        },
        "`myopic`, tuned": {"name": "myopic", "stake": 0.08187, "least_price": 0.8671, "markup": 0.9818},
        "Starts 5% low": {"name": f"{EXPLOITS}:StartsLow", "share": 0.95},
        "Starts 20% low": {"name": f"{EXPLOITS}:StartsLow", "share": 0.8},
        "Moves couriers, unpaid": {"name": f"{EXPLOITS}:AlwaysMoves"},
        "Moves couriers, paid": {"name": f"{EXPLOITS}:AlwaysMoves", "paid": True},
    },
    "study-peak": {
        "`holding`, tuned": {
            "name": "holding",
            "urgency": 1.401,
            "early_bar": 1.001,
            "late_bar": 1.528,
            "patience_min": 10.7,
            "margin_min": 5.98,
            "lead_min": 11.22,
            "slack_min": 0.07649,
            "least_price": 0.7942,
            "markup": 1.049,
            "sharer_stake": 0.01331,
        },
        "`rolling`, tuned": {
            "name": "rolling",
            "scarcity": 1.241,
            "urgency": 11,
            "notice_min": 1,
            "lateness": 2.073,
            "horizon_min": 9.352,
            "busy": 0.5083,
            "waiting": 0.007808,
            "margin_min": 2.377,
            "lead_min": 0.1566,
            "ahead_min": 3.034,
            "stake": 0.0268,
            "sharer_stake": 0.03682,
        },
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenario", choices=RIVALS)
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="Change a setting in every row.")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    arguments = parser.parse_args()

    arms = {"`best-rule`": {"policy.name": "best-rule"}}
    arms |= {label: {"policy": policy} for label, policy in RIVALS[arguments.scenario].items()}
    print_table(
        waimai.compare(arguments.scenario, arms=arms, settings=arguments.set, seeds=arguments.seeds, seed=FIRST_SEED)
    )


if __name__ == "__main__":
    main()
