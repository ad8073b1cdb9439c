"""Scores, metrics and figures. Only `verification`, which fits the threshold, shapes a model."""
