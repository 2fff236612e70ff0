"""One reader per store, and the importer that plans and saves what they find."""
