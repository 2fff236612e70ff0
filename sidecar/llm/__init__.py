"""One way to call a model, and the ledger of what that spends."""
