"""Couriers who learn: whether to accept an offer, whether to work and share their data, and how to win a quest.

This code knows couriers' private values, so no dispatch policy may import it.
"""
