"""Tables and metrics, from a live model or from a run's folder."""
