"""Models that also match the cells of one photo with those of another."""
