"""GitHub, as far as Trueloop needs it."""
