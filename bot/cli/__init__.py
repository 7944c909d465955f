"""The `trueloop` command."""
