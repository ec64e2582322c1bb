"""The scorecard, and arithmetic on it. This package imports no torch."""
