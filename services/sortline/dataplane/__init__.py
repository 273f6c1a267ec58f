"""The service behind every transport: authentication, limits, admission and caching."""
