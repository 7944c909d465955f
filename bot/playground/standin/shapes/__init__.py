"""State as the JSON that GitHub's OpenAPI description gives it."""
