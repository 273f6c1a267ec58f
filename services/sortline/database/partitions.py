"""Keyset pages whose cost does not depend on the number of records.

No index is in time order across the sites below a path, so a plain query either sorts all of
their records or scans those of other sites. Instead, the records are partitioned by a group, such
as the site, and by `outcome`. Each partition is one index range in time order, and a page is a
merge of their starts.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, Subquery, func, select, true, tuple_
from sqlalchemy.dialects.postgresql import array

from sortline.database.cursors import PagePosition
from sortline.schemas.periods import Period

type KeyQuery = Select[datetime, str]


def select_keys(
    time_column: Any, id_column: Any, period: Period, after: PagePosition | None
) -> KeyQuery:
    """Return the sort keys of the records in `period` that follow `after`, newest first."""
    conditions: list[ColumnElement[bool]] = [time_column >= period.start] if period.start else []
    # There is at most one upper bound, so that the index scan starts at the tighter one.
    if after and not (period.end and period.end <= after.time):
        conditions.append(tuple_(time_column, id_column) < tuple(after))
    elif period.end:
        conditions.append(time_column < period.end)
    keys = select(time_column, id_column).where(*conditions)
    return keys.order_by(time_column.desc(), id_column.desc())


def merge_partitions(
    keys: KeyQuery,
    groups: Select[Any] | None,
    outcomes: list[int],
    row_count: int,
    dialect_name: str,
) -> Subquery:
    """Return the first `row_count` of `keys` that have one of `outcomes`.

    Args:
        groups: Selects the permitted values of the table's column of the same name, if any.
    """
    merge_keys = _merge_with_in_lists if dialect_name == "sqlite" else _merge_with_lateral
    columns = keys.columns_clause_froms[0].c
    return merge_keys(keys, columns, groups, outcomes, row_count).subquery("page_keys")


def _merge_with_in_lists(
    keys: KeyQuery, columns: Any, groups: Select[Any] | None, outcomes: list[int], row_count: int
) -> KeyQuery:
    """SQLite itself leaves the range of each IN value at the first entry beyond the limit."""
    keys = keys.where(columns.outcome.in_(outcomes)).limit(row_count)
    if groups is None:
        return keys
    return keys.where(columns[groups.selected_columns[0].name].in_(groups))


def _merge_with_lateral(
    keys: KeyQuery, columns: Any, groups: Select[Any] | None, outcomes: list[int], row_count: int
) -> KeyQuery:
    """Select the `row_count` partitions with the newest entries, then merge only those."""

    def merge_entries(partitions: Subquery, entry_count: int) -> Select[*tuple[Any, ...]]:
        is_member = [columns[column.name] == column for column in partitions.c]
        entries = keys.where(*is_member).limit(entry_count).lateral()
        merged = select(partitions, entries).join_from(partitions, entries, true())
        return merged.order_by(*(column.desc() for column in entries.c)).limit(row_count)

    partitions = select(func.unnest(array(outcomes)).label("outcome"))
    if groups is not None:
        partitions = partitions.add_columns(groups.subquery())
    heads = merge_entries(partitions.subquery(), 1).subquery()
    newest_partitions = select(*(heads.c[column.name] for column in partitions.selected_columns))
    merged = merge_entries(newest_partitions.subquery(), row_count).subquery()
    return select(merged.c[keys.selected_columns[0].name], merged.c.id)
