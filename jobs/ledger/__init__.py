"""What is recorded in git, outside any branch."""
