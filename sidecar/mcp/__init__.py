"""The memory tools for any client of the Model Context Protocol."""
