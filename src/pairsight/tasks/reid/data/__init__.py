"""From lists of pairs or identities to splits."""
