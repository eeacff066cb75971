"""Quests and batteries: what happens to a courier, what it counts for, and couriers who steer themselves."""
