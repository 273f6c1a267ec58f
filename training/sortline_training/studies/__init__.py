"""Reproducible experiments, including each paper's own comparison."""
