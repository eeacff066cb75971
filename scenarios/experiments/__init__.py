"""What the commands do with scenarios: run, compare, sweep, study, audit, calibrate, check and grubhub."""
