"""One self-contained page for all runs. It never asks which task a run belongs to."""
