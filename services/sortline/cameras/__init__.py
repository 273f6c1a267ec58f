"""Watching of fixed cameras: their file, frame sources, rules and the watcher."""
