"""The page of a catalogue, and the server behind it."""
