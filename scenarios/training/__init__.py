"""Training a policy on a scenario."""
