"""Git: mirrors, clones, snapshots and delivery."""
