"""Stored model versions: the model store and hub weights."""
