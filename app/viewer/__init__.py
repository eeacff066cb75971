"""Watching a run, in a browser or a notebook."""
