"""Quests and batteries, which attach to a run by round hooks. `hooks.py` is the way in."""
