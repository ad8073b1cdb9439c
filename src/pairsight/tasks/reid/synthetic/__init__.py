"""The demo's data: drawn pedestrians, as ordinary image files and lists."""
