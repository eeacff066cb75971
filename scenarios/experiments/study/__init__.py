"""The privacy study: couriers who choose, under each regime."""
