"""The query for a page of inspections, which are partitioned by site and outcome."""

from typing import Any

from sqlalchemy import ColumnElement, Select, select, true

from sortline.core.access import Principal
from sortline.database.conditions import build_access_condition, build_site_condition
from sortline.database.cursors import PagePosition
from sortline.database.models import OUTCOMES, InspectionRow
from sortline.database.partitions import merge_partitions, select_keys
from sortline.schemas.inspections import InspectionQuery


def build_sites_query(principal: Principal) -> Select[str]:
    """Return the distinct sites that `principal` can read, with one index lookup for each."""
    first_site = (
        select(InspectionRow.site)
        .where(InspectionRow.site.is_not(None), _build_creator_condition(principal))
        .order_by(InspectionRow.site)
        .limit(1)
    )
    sites = select(first_site.scalar_subquery().label("site")).cte("sites", recursive=True)
    next_site = first_site.where(InspectionRow.site > sites.c.site).scalar_subquery()
    sites = sites.union_all(select(next_site).where(sites.c.site.is_not(None)))
    query = select(sites.c.site).where(sites.c.site.is_not(None))
    if principal.sites is None:
        return query
    return query.where(build_site_condition(sites.c, *principal.sites))


def get_page_index_name(query: InspectionQuery, principal: Principal) -> str:
    """Return the name of the index in which each partition of `query` is one range."""
    if query.site or principal.sites is not None:
        return (
            "ix_inspections_creator_site" if principal.own_records_only else "ix_inspections_site"
        )
    return "ix_inspections_creator" if principal.own_records_only else "ix_inspections_outcome"


def build_page_query(
    query: InspectionQuery, principal: Principal, after: PagePosition | None, dialect_name: str
) -> Select[Any, Any]:
    """Return the `document` and `image_path` of up to `query.limit + 1` records, newest first."""
    outcomes = [
        outcome
        for outcome, (verdict, hazardous) in enumerate(OUTCOMES)
        if query.verdict in (None, verdict) and query.hazardous in (None, hazardous)
    ]
    sites = None if principal.sites is None and not query.site else build_sites_query(principal)
    if sites is not None and query.site:
        sites = sites.where(build_site_condition(sites.selected_columns, query.site))
    keys = (
        select_keys(InspectionRow.taken_at, InspectionRow.id, query, after)
        .where(_build_creator_condition(principal))
        # SQLite has no statistics, and would prefer an index that lacks the site.
        .with_hint(InspectionRow, f"INDEXED BY {get_page_index_name(query, principal)}", "sqlite")
    )
    page_keys = merge_partitions(keys, sites, outcomes, query.limit + 1, dialect_name)
    return (
        select(InspectionRow.document, InspectionRow.image_path)
        .join(page_keys, page_keys.c.id == InspectionRow.id)
        .where(build_access_condition(principal, InspectionRow))
        .order_by(page_keys.c.taken_at.desc(), page_keys.c.id.desc())
    )


def _build_creator_condition(principal: Principal) -> ColumnElement[bool]:
    is_restricted = principal.own_records_only
    return InspectionRow.created_by == principal.name if is_restricted else true()
