"""Couriers who pursue a quest: options, meta-controllers, and the induction of a hidden rule."""
