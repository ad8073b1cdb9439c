"""A pair matcher on top of a finished run."""
