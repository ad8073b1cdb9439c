"""Decoding, scoring and drawing detections. Editing this package retrains nothing."""
