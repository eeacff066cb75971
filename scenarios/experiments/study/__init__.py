"""The privacy study: couriers learn whether to share their data under each regime, and the regimes are compared."""
