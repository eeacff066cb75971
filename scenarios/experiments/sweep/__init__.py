"""A grid of settings, policies and seeds, run cell by cell."""
