"""Evaluation of models through the serving code."""
