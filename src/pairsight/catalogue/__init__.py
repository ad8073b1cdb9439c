"""A catalogue that people keep: its store, their decisions, and the model that learns from them."""
