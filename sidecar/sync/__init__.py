"""Exchanging memory with other machines through a git remote."""
