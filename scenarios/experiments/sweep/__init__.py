"""Sweeps. An arm is one combination of a scenario, a policy and settings, and a cell is one arm on one seed."""
