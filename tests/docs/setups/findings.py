"""The studies run on small stand-ins for their scenarios."""

from docs.setups.small import small_scenarios as small_scenarios

from waimai.scenarios.experiments.study import convergence


def short_windows(request):
    """Let four episodes be enough to say how far the couriers' choices have moved."""
    request.getfixturevalue("monkeypatch").setattr(convergence, "WINDOW_EPISODES", 2)
