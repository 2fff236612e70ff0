"""What a conversation is, whichever agent had it, and the catalogue of all of them."""
