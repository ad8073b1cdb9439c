"""Decoding, scoring and drawing detections."""
