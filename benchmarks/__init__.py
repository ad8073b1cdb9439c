"""Pairsight's speed beside the original method's. `make bench` runs it: see README.md here."""
