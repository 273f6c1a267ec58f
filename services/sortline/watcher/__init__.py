"""The `sortline watch` process."""
