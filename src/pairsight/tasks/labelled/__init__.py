"""Images that each have a class: shared by `classify` and `attributes`."""
