"""Reading, validating and splitting training data."""
