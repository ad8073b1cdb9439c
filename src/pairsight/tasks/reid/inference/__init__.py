"""Comparing and searching with a trained pair model."""
