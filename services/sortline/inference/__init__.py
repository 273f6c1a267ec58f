"""Predictors, and the registry of the model versions that a process serves."""
