"""Simulated instruments, for the `demo` versions and as examples of each file format."""
