"""`trace.expect`. The pytest plugin imports `ledger` at its start, so nothing is imported here."""
