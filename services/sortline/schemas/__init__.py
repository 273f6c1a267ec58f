"""The Pydantic models of requests, responses and stored files."""
