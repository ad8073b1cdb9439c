"""What a release wrote and promised, and the golden results. See README.md."""
