"""The one training engine. It never asks which task it serves."""
