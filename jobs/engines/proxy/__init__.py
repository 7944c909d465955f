"""How a sandboxed agent reaches its model without holding the key."""
