"""Our own learned policy: the planner of `rolling`, with learned values and prices."""
