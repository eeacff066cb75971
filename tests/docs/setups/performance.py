"""The measurements' commands run on small stand-ins for their scenarios."""

from pathlib import Path

from docs.setups.small import small_scenarios as small_scenarios

SMALLER_COUNTS = {
    "EPISODES = 600": "EPISODES = 2",
    "range(1000, 1020)": "range(1000, 1002)",
    "scripted=JUDGE))": "scripted=JUDGE, count=20, runs=3))",
    "runs=12": "runs=3",
}


def few_preferences(request):
    """The script has no flags for its size, so shrink the page's copy of it."""
    script = Path("benchmarks/preferences.py")
    code = script.read_text("utf-8")
    for large, small in SMALLER_COUNTS.items():
        assert large in code
        code = code.replace(large, small)
    script.write_text(code, "utf-8")
