"""Test figures. Editing them retrains nothing."""
