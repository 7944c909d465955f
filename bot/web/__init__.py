"""The web process: webhooks, health and metrics. It stores what it hears and does none of the work."""
