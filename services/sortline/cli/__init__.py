"""The `sortline` command: argument parsing and terminal output."""
