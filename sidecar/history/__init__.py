"""The repository, its reconciliation with the live files, the log, undo, proposals and sync."""
