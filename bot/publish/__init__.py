"""From a run's state to comments, a pull request and check runs. The wording is in `templates`."""
