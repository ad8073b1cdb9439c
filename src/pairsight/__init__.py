"""Pairsight: from a CSV of image pairs to trained models and a report."""
