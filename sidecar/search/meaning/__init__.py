"""Search by meaning: a local sentence encoder, the vectors that it makes, and their fusion with words."""
