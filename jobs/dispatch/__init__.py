"""Between a webhook and a run: the queues, their leases and inboxes, and the processes that work on them."""
