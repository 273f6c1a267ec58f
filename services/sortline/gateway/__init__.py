"""The gateway process: replica discovery and load balancing across model servers."""
