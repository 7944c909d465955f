"""The loop, without I/O: what is said, what happens, the state that follows, and the next step."""
