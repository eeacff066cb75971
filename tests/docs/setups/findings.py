"""The studies run on small stand-ins for their scenarios."""

from docs.setups.small import small_scenarios as small_scenarios
