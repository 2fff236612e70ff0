"""DeepSeek Harness: its logs, its workspace registry, and our plugin in it."""
