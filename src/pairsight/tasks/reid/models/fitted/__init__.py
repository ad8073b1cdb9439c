"""Models that end in a closed-form fit, and the search of `auto` among them."""
