"""Training and scoring on images with a class: shared by `classify` and `attributes`."""
