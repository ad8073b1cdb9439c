"""Datasets in which each image has a class: shared by `classify` and `attributes`."""
