"""The conversation with GitHub and people."""
