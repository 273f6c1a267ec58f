#!/bin/sh
# Starts the bundled Redis of the chart and of Compose. Arguments are passed to `redis-server`.
# PASSWORD is passed on standard input, because any process on the host can read arguments.
exec redis-server - --save '' --maxmemory-policy allkeys-lru "$@" <<CONFIGURATION
requirepass "$(printenv PASSWORD | sed 's/["\\]/\\&/g')"
CONFIGURATION
