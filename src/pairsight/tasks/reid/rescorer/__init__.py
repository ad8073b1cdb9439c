"""A pair matcher on the frozen features of a finished run."""
