"""Scene-text detection with PixelLink."""
