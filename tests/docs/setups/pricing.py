"""The measurement's command runs on a small stand-in for the scenario."""

from docs.setups.small import small_scenarios as small_scenarios
