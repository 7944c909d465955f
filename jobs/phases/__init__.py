"""The steps of the loop, with their I/O: a module each, and a prompt for those that are an engine's turn."""
