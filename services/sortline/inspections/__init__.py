"""Stored inspections: recording, evidence, review and retention."""
