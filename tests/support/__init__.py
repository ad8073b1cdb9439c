"""Shared by the tests: tiny datasets, in-process training and real projects."""
