"""The work. It knows git, not GitHub, and never imports `bot`."""
