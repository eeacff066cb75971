"""The measurements' commands run on a small stand-in for the scenario."""

from docs.setups.small import small_scenarios as small_scenarios
