"""Shards and their index: each image is stored once."""
