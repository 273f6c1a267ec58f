"""Tracks items across video frames, so that each is classified and counted once."""
