"""Camera events: their storage by a watcher, their webhooks, and the operations of the API."""
