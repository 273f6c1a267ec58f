"""Publish to URL/0, URL/1, ..., killing each publisher STEP lines later than the previous one.

Prints the number of stores. The last publisher runs to completion.
"""

import os
import signal
import sys
from itertools import count

from sortline.artifacts.store import ModelStore
from sortline.core.storage import ObjectStorage
from tests.artifacts.tiny import publish_tiny_version

WRITE_CODE_OBJECTS = {ObjectStorage.create.__code__, ObjectStorage.write.__code__}


def kill_after_lines(line_count):
    line_counter = count()

    def trace_line(frame, event, _):
        if frame.f_code not in WRITE_CODE_OBJECTS:
            return None
        if event == "line" and next(line_counter) == line_count:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace_line

    sys.settrace(trace_line)


def main(url, step):
    for index in count():
        if os.fork() == 0:
            store = ModelStore(f"{url}/{index}")
            store.set_default("tiny", publish_tiny_version(store).manifest.version)
            kill_after_lines(index * int(step))
            store.set_default("tiny", publish_tiny_version(store).manifest.version)
            os._exit(0)
        exit_code = os.waitstatus_to_exitcode(os.wait()[1])
        if exit_code != -signal.SIGKILL:
            print(index + 1)
            sys.exit(exit_code)


if __name__ == "__main__":
    main(*sys.argv[1:])
