"""Critics that learn what an offer adds to leaving its courier alone, and prices from a model of acceptance."""
