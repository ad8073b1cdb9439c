"""Using a trained model, from its folder alone."""
