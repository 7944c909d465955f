"""From labels, comments and reviews to a run's inputs."""
