"""Zone control: every few minutes a controller sets three levers for each zone, above any dispatch policy."""
