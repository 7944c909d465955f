"""The guards that read a diff: what an engine may not do to get a green."""
