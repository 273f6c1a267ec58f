"""The SQL conditions that restrict records to a site, and to what a key may read."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, and_, false, or_, true

from sortline.core.access import Principal


def build_site_condition(table: Any, *paths: str) -> ColumnElement[bool]:
    """Return whether `table.site` is one of the normalized `paths`, or below one."""
    # "0" is the code point after "/". Unlike LIKE, a range has no wildcards and uses an index.
    ranges = [and_(table.site >= f"{path}/", table.site < f"{path}0") for path in paths]
    return or_(table.site.in_(paths), *ranges) if paths else false()


def build_access_condition(principal: Principal, table: Any) -> ColumnElement[bool]:
    """Return whether `principal` may read a row of `table`, which has `site` and `created_by`."""
    return and_(
        true() if principal.sites is None else build_site_condition(table, *principal.sites),
        table.created_by == principal.name if principal.own_records_only else true(),
    )


def build_camera_condition(
    principal: Principal, table: Any, site: str | None = None
) -> ColumnElement[bool]:
    """Return whether `principal` may read a row that no key created, at or below `site`."""
    if principal.own_records_only:
        return false()
    is_selected = build_site_condition(table, site) if site else true()
    return and_(build_access_condition(principal, table), is_selected)


def build_retirement_condition(
    table: Any,
    configured_ids: Collection[str],
    origin: str,
    now: datetime,
    max_age: timedelta | None,
) -> ColumnElement[bool]:
    """Return whether a camera or a receiver has been removed from its cameras file.

    Watchers with different files may share a database, so a row that is not among
    `configured_ids` is retired only if the file `origin` last reported it, or if no watcher has
    reported it for `max_age`.
    """
    is_stale = table.reported_at < now - max_age if max_age else false()
    return and_(table.id.not_in(list(configured_ids)), or_(table.origin == origin, is_stale))
