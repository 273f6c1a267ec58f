"""The settings of `sortline watch`."""

from dataclasses import dataclass, field
from pathlib import Path

from sortline.cameras.sharding import Shard
from sortline.settings import LogFormat


@dataclass(frozen=True, kw_only=True)
class WatcherSettings:
    """The command's arguments, which cli/watch.py describes."""

    cameras: Path
    server: str = field(repr=False)
    api_key: str | None = field(repr=False)
    server_ca: Path | None
    shard: Shard
    peers: str | None
    database: str | None = field(repr=False)
    evidence: str | None = field(repr=False)
    spool: Path | None
    host: str
    port: int
    log_format: LogFormat
