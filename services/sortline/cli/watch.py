"""The `sortline watch` command."""

from pathlib import Path
from typing import Annotated

import typer

from sortline.cameras.sharding import Shard
from sortline.cli import options
from sortline.cli.options import create_option
from sortline.core.shards import parse_shard
from sortline.settings import LogFormat, ServerSettings
from sortline.watcher.settings import WatcherSettings

SPOOL_DESCRIPTION = str(ServerSettings.model_fields["spool"].description)


def watch_cameras(
    cameras: Annotated[
        Path,
        typer.Argument(description="The cameras file.", envvar="SORTLINE_CAMERAS", dir_okay=False),
    ],
    server: Annotated[
        str, create_option("server", "The server that runs the models.", metavar="URL")
    ] = "http://127.0.0.1:8000",
    api_key: options.ApiKey = None,
    server_ca: options.ServerCa = None,
    shard: options.Shard = None,
    peers: Annotated[
        str | None,
        create_option(
            "peers", "Divide the cameras among this DNS name's watchers.", metavar="HOST"
        ),
    ] = None,
    database: Annotated[str | None, create_option("database", "The server's --database.")] = None,
    evidence: Annotated[str | None, create_option("evidence", "The server's --evidence.")] = None,
    spool: Annotated[Path | None, create_option("spool", SPOOL_DESCRIPTION)] = None,
    host: Annotated[str, create_option("host", "The address of probes and metrics.")] = "127.0.0.1",
    port: Annotated[int, create_option("port", "Their port; 0 is any.", ge=0, le=65535)] = 8002,
    log_format: Annotated[
        LogFormat, create_option("log-format", "The format of the log.")
    ] = LogFormat.TEXT,
) -> None:
    """Watch cameras with a server's models, and store their events in its database."""
    from sortline.watcher.app import run_watcher

    if peers and shard:
        raise typer.BadParameter("Pass --peers or --shard, not both.")
    settings = WatcherSettings(
        cameras=cameras,
        server=server,
        api_key=api_key,
        server_ca=server_ca,
        shard=Shard(*parse_shard(shard or "0/1")),
        peers=peers,
        database=database,
        evidence=evidence,
        spool=spool,
        host=host,
        port=port,
        log_format=log_format,
    )
    run_watcher(settings)
