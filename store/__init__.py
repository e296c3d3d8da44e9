"""The ledger consumer and the KB consumer."""
