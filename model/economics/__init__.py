"""Every formula that makes money, and the ledger in which it is booked."""
