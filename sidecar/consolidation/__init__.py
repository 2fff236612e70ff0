"""Learning in the background: the review, its guards and the nightly pass."""
