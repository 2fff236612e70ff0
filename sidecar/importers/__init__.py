"""One module per foreign store."""
