"""The architectures. Each builder yields (endpoint, map) in network order."""
