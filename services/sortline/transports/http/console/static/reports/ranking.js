// The ranking table of a site report, for sites or for one level of their paths.

import { formatDuration, formatNumber, formatPercent } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { describeSite } from "../core/sites.js";
import { renderSegments, renderTable } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";

const COUNT_FIELDS = ["inspections", "passed", "failed", "review", "hazardous"];
const EVENT_FIELDS = ["events", "open_seconds"];
const STANDARD_DEPTH = 3; // district/street/site

/** Returns whether a site of the report has a camera or an event. */
export const hasCameraData = ({ sites, totals }) =>
  totals.events > 0 || sites.some((row) => row.event_rank !== null);

const renderCount = (row, field, text = formatNumber(row[field])) =>
  createElement(row[field] ? `span.${field}-count` : "span.muted", text);

/** A site without a camera has no event count, which differs from a count of 0. */
function renderEventCells(row, getHref) {
  const count = renderCount(row, "events");
  const values = {
    events:
      row.site && row.events
        ? createElement("a", { href: getHref("events", row.site) }, count)
        : count,
    open_seconds: renderCount(row, "open_seconds", formatDuration(row.open_seconds)),
  };
  const hasValues = row.event_rank !== null || row.events > 0;
  return EVENT_FIELDS.map((field) =>
    createElement(
      "span",
      { "data-label": getText(`column.${field}`) },
      hasValues ? values[field] : "–",
    ),
  );
}

function renderRow(row, rank, getHref) {
  const { name, parentPath } = describeSite(row.site);
  const href = getHref(row.inspections ? "history" : "events", row.site);
  return [
    createElement(rank && rank <= 3 ? "b.rank.top" : "b.rank", rank ?? "–"),
    [row.site ? createElement("a", { href }, name) : name, createElement("small", parentPath)],
    createElement(
      ".meter",
      { "--ratio": row.pass_rate ?? 0 },
      createElement("b", formatPercent(row.pass_rate, 1)),
      createElement("i"),
    ),
    ...COUNT_FIELDS.map((field) => renderCount(row, field)),
  ];
}

/** Returns the [level, name] of the sites, which have level 0, and of each level of subtotals. */
function listLevels({ sites, subtotals }) {
  const hasStandardDepth = Math.max(...sites.map(({ level }) => level)) === STANDARD_DEPTH;
  const getLevelName = (level) =>
    getText(hasStandardDepth ? `ranking.level_${level}` : "ranking.level", { level });
  const levels = [...new Set(subtotals.map(({ level }) => level))].reverse();
  return [[0, getText("ranking.sites")], ...levels.map((level) => [level, getLevelName(level)])];
}

/** `getHref(page, site)` returns the link to a site's records on `page`. */
export function renderRanking(report, getHref) {
  const hasEventColumns = hasCameraData(report);
  const tableSlot = createElement("div");
  const fields = ["pass_rate", ...COUNT_FIELDS, ...(hasEventColumns ? EVENT_FIELDS : [])];
  const headings = [
    getText("ranking.rank"),
    getText("ranking.name"),
    ...fields.map((field) => getText(`column.${field}`)),
  ];
  const selection = { level: 0, rankField: report.totals.inspections ? "rank" : "event_rank" };

  function updateTable(changes) {
    const { level, rankField } = Object.assign(selection, changes);
    const getSortKey = (row) => row[rankField] ?? Number.MAX_SAFE_INTEGER;
    const rows = (level ? report.subtotals.filter((row) => row.level === level) : report.sites)
      .toSorted((a, b) => getSortKey(a) - getSortKey(b))
      .map((row) => [
        ...renderRow(row, row[rankField], getHref),
        ...(hasEventColumns ? renderEventCells(row, getHref) : []),
      ]);
    return setChildren(tableSlot, renderTable(headings, rows));
  }

  const levelOptions = listLevels(report);
  const rankOptions = ["rank", "event_rank"].map((field) => [
    field,
    getText(`ranking.by.${field}`),
  ]);
  return createElement(
    "section.card.stack.ranking",
    createElement(
      ".row",
      createElement("h2.grow", getText("ranking.title")),
      hasEventColumns &&
        renderSegments("rank", rankOptions, selection.rankField, (rankField) =>
          updateTable({ rankField }),
        ),
      levelOptions.length > 1 &&
        renderSegments("level", levelOptions, 0, (level) => updateTable({ level })),
    ),
    updateTable({}),
    createElement(
      "small",
      getText("ranking.definition"),
      " ",
      hasEventColumns && getText("ranking.event_definition"),
    ),
  );
}
