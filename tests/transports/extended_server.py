"""Runs `sortline` with additional, ordinary FastAPI routes."""

import asyncio
import os
import sys
from collections.abc import AsyncIterable
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Annotated
from unittest.mock import patch

from fastapi import APIRouter, Header, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel

from sortline.cli.main import main
from sortline.transports import process
from sortline.transports.http.app import create_app
from sortline.transports.http.routing import CurrentPrincipal, PublicRouter, allow_any_key
from tests import support

API_KEY = "secret"
AUTHORIZATION = f"Authorization: Bearer {API_KEY}"

router, public_router = APIRouter(), PublicRouter()
handler_states = {}


class Note(BaseModel):
    text: str


@router.post("/notes")
@allow_any_key
async def echo_note(note: Note, principal: CurrentPrincipal, x_truck: Annotated[str, Header()]):
    return {"text": note.text, "key": principal.name, "truck": x_truck}


@router.get("/lines", response_class=StreamingResponse)
@allow_any_key
async def stream_lines() -> AsyncIterable[str]:
    for index in range(3):
        yield f"{index}\n"


@router.get("/events", response_class=EventSourceResponse)
@allow_any_key
async def stream_events() -> AsyncIterable[int]:
    for index in count():
        yield index
        await asyncio.sleep(0.1)


@router.get("/bytes/{size}")
@allow_any_key
async def get_bytes(size: int):
    return Response(b"x" * size)


@router.get("/blocked/{name}")
@allow_any_key
async def block_until_cancelled(name: str):
    handler_states[name] = "running"
    try:
        await asyncio.Event().wait()
    finally:
        handler_states[name] = "cancelled"


@router.get("/undeclared")
async def get_undeclared_resource():
    return {}


@public_router.get("/handlers")
async def get_handler_states():
    return handler_states


def create_extended_app(*arguments):
    app = create_app(*arguments)
    app.include_router(router)
    app.include_router(public_router)
    return app


@contextmanager
def start_extended_server(*arguments, launcher=(), **options):
    """Yield an authenticated client. `launcher` is a command prefix, such as `prlimit`."""
    command = [*launcher, sys.executable, "-m", __name__]
    env = {"SORTLINE_API_KEYS": f"inspector:{API_KEY}", "PYTHONPATH": os.pathsep.join(sys.path)}
    with ExitStack() as stack:
        with patch.object(support, "COMMAND", command):
            server = support.start_server("--model=cotton-moisture", *arguments, env=env, **options)
            client = stack.enter_context(server)
        client.headers["x-api-key"] = API_KEY
        yield client


if __name__ == "__main__":
    process.create_app = create_extended_app
    main()
