"""Scorecards and limits give pass or fail. This package imports no torch."""
