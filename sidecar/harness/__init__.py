"""Everything that knows DSH's formats: session logs, the workspace registry, the plugin's row."""
