"""Scenarios as environments for Gymnasium, PettingZoo and Mesa."""
