"""One way to call a model, and the record of the tokens spent."""
