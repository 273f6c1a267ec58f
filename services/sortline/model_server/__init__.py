"""The process that runs models, alone or behind a gateway."""
