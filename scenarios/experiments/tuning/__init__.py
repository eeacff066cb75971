"""Tuning a policy's keys on training seeds."""
