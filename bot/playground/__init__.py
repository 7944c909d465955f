"""A local stand-in for GitHub, its web page and the demo."""
