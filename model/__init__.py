"""The world: roads, Mesa agents on a SimPy clock, the market that policies see, and the ledger."""
