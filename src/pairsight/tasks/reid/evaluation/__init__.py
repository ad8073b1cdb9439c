"""Scores, metrics and figures."""
