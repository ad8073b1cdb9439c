"""Scores, metrics and figures. Editing this package retrains nothing."""
