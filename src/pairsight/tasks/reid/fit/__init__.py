"""Models whose last step is solved in closed form, and the search for the best of them."""
