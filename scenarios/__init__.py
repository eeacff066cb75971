"""What to run: scenario files, input tables, runs, comparisons and trainings."""
