"""Wiring and lifecycle: the lock, the watcher, the scheduler and the HTTP server."""
