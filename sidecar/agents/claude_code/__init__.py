"""Claude Code: its session logs, and the settings that connect it."""
