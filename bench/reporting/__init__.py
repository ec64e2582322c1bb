"""Scorecards as text, pages and figures."""
