"""What a memory is: entries, notes, budgets, the entry merge, redaction. No disk, clock or network."""
