"""Removing a text from everything that the sidecar keeps, and keeping it out."""
