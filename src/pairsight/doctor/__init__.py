"""`pairsight doctor`: whether a long run will work here, in about a minute."""
