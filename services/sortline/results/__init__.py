"""Stored results: file export, the server's results log, and reports."""
