"""A camera's rules, and the state machines that turn its frames into events."""
