"""`demo`: the real daemon in a scratch home. Only the conversations and the model's replies are scripted."""
