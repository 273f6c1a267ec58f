"""Database URLs. This module does not import SQLAlchemy."""

import re
from pathlib import Path

from sortline.core.errors import ErrorCode, SortlineError

_HOST = r"(\[[0-9A-Fa-f:.]+\]|[\w.%-]*)(:[0-9]{1,5})?"
# With an unescaped delimiter, a part of the password would be parsed as the host, and logged.
SERVER_LOCATION = re.compile(rf"([^@/?#\[\]]*@)?{_HOST}(,{_HOST})*(/[^@?]*)?(\?[^@]*)?")


class DatabaseUrl:
    """A `sqlite:///PATH` or `postgresql://…` URL. `str()` returns it without credentials.

    Attributes:
        sqlite_path: The absolute path of the file, or None for PostgreSQL.
        connection_string: The URL for the driver, with credentials.

    Raises:
        SortlineError: `url` is invalid. The message does not quote it.
    """

    def __init__(self, url: str) -> None:
        scheme, _, location = url.strip().partition("://")
        dialect = scheme.partition("+")[0].lower()
        self.sqlite_path: Path | None = None
        self.connection_string = f"{dialect}://{location}"
        if dialect == "sqlite" and location.startswith("/") and location not in ("/", "/:memory:"):
            self.sqlite_path = Path(location[1:]).expanduser().absolute()
            self._description = str(self.sqlite_path)
        elif dialect in ("postgresql", "postgres") and SERVER_LOCATION.fullmatch(location):
            self._description = "postgresql://" + location.rpartition("@")[2].partition("?")[0]
        else:
            raise SortlineError(
                ErrorCode.INVALID_PARAMETER,
                "--database takes sqlite:///PATH, `off`, or a postgresql:// URL with "
                "USER:PASSWORD@HOST:PORT/NAME. Percent-encode any @ / ? # [ ] in the password.",
            )

    def __str__(self) -> str:
        return self._description
