"""The analyzer, the index, ranking and snippets."""
