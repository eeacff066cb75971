"""The audit of a run: who was paid what, and what the platform could have found out about its couriers."""
