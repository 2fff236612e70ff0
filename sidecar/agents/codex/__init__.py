"""Codex: its session logs, and the settings that connect it."""
