"""One package per agent: its log format, its registry, and how we install into it."""
