"""Attacks and other measurements of a model, one to a file."""
