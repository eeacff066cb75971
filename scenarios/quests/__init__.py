"""Quests in a scenario: the followers' behaviour, its training, and one courier's shift as an environment."""
