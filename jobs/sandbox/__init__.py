"""Running a command in isolation."""
