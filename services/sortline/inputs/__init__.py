"""Decoding of images, tables and video."""
