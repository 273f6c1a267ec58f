"""A package, so that the browser and the server of `conftest.py` stop after its last test."""
