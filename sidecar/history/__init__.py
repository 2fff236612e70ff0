"""The repository and its one writer, the live files, the log, undo, holds and proposals."""
