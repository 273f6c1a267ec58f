"""Authorization: the scopes and sites of a client, and the site paths that they refer to."""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum, auto

from sortline.core.errors import ErrorCode, SortlineError

SITE_SEPARATOR = "/"


class Scope(StrEnum):
    """A permission of an API key. No scope implies another."""

    INFER = auto()  # run models
    RECORD = auto()  # create inspections and corrections
    READ = auto()  # read inspections, images and reports
    REVIEW = auto()  # change an inspection's items or verdict
    ADMIN = auto()  # delete


@dataclass(frozen=True)
class Principal:
    """An authenticated client.

    Attributes:
        name: The name of its key, which owns the records that it creates. None without keys.
        sites: The normalized paths at or below which it has access. None means every site, and
            also records without a site.
        own_records_only: Whether its access is limited to the records that `name` created.
    """

    name: str | None
    scopes: frozenset[Scope] = frozenset()
    sites: tuple[str, ...] | None = None
    own_records_only: bool = False

    def require_scope(self, *scopes: Scope) -> None:
        """Raise 403 unless the principal has at least one of `scopes`."""
        if self.scopes.isdisjoint(scopes):
            names = " or ".join(f"`{scope}`" for scope in scopes)
            message = f"This request requires the {names} scope, which the key does not have."
            raise SortlineError(ErrorCode.MISSING_SCOPE, message, 403)

    def can_access_site(self, site: str | None) -> bool:
        """Return whether the path `site` is at or below one of `sites`."""
        if self.sites is None:
            return True
        path = SITE_SEPARATOR.join(split_site(site))
        return any(is_within_site(path, root) for root in self.sites)

    def require_site(self, site: str | None) -> None:
        """Raise 403 unless the principal may create a record at `site`."""
        if not self.can_access_site(site):
            message = f"`site` must be at or below one of: {', '.join(self.sites or ())}."
            raise SortlineError(ErrorCode.FORBIDDEN_SITE, message, 403)

    def can_access_record(self, site: str | None, created_by: str | None) -> bool:
        """Return whether a stored record is visible. If it is not, the response must be 404."""
        return self.can_access_site(site) and (not self.own_records_only or created_by == self.name)


ANONYMOUS = Principal(None, frozenset(Scope))  # every client of a server without keys
UNAUTHENTICATED = Principal(None, sites=())


def normalize_site(site: str | None) -> str | None:
    """Return the path that joins the segments of `split_site`, or None if there are none.

    Raises:
        ValueError: `site` contains a control character or an unpaired surrogate.
    """
    path = SITE_SEPARATOR.join(split_site(site))
    if re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff]", path):
        raise ValueError("must not contain a control character")
    return path or None


def split_site(site: str | None) -> list[str]:
    """Return the non-empty segments of a path, stripped and in NFC form. Case is preserved."""
    segments = re.split("[/／]", unicodedata.normalize("NFC", site or ""))
    return list(filter(None, map(str.strip, segments)))


def is_within_site(site: str | None, root: str) -> bool:
    """Return whether `site` equals `root` or is below it. Both paths must be normalized."""
    return site is not None and (site == root or site.startswith(root + SITE_SEPARATOR))
