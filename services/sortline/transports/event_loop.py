"""The event loop of every server process: uvloop, which has no build for Windows."""

import sys

if sys.platform == "win32":
    from asyncio import run as run_event_loop
else:
    from uvloop import run as run_event_loop

__all__ = ["run_event_loop"]
