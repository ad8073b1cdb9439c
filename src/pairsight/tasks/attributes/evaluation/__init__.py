"""Test figures."""
