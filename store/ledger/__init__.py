"""The ledger consumer: the one writer of the hash chain."""
