"""The REST API and the console: FastAPI on uvicorn."""
