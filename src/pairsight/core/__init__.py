"""The contracts between the engine and the tasks."""
