"""Zone control on the real engine: environments, trainings, and rewards from preferences."""
