// The stored inspections, with filters. The route's argument selects one.

import { getText } from "../core/i18n.js";
import { buildRoute, replaceRoute } from "../core/routes.js";
import { createChildController } from "../core/signals.js";
import { buildFilterQuery, renderDateFilters, renderSiteFilter } from "../inspections/filters.js";
import { renderInspectionList } from "../inspections/inspection-list.js";
import { renderRecordView } from "../inspections/record-view.js";
import { renderPageHeading, renderSegments, renderSwitch } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderEmptyState } from "../ui/notices.js";

export function renderPage({ argument, query: filters, signal }) {
  if (argument)
    return renderRecordView({ id: argument, backHref: buildRoute("history", filters), signal });
  const results = createElement(".stack");
  let listController = null;

  function applyFilters(changes) {
    Object.assign(filters, changes);
    replaceRoute("history", filters);
    listController?.abort();
    listController = createChildController(signal);
    const list = renderInspectionList({
      query: {
        ...buildFilterQuery(filters),
        verdict: filters.verdict,
        hazardous: filters.hazardous,
      },
      getHref: (id) => buildRoute(`history/${id}`, filters),
      emptyState: renderEmptyState("list", getText("history.empty")),
      signal: listController.signal,
    });
    setChildren(results, list);
  }

  applyFilters({});
  const verdictOptions = [
    ["", getText("filter.all")],
    ...["pass", "fail", "review"].map((verdict) => [verdict, getText(`verdict.${verdict}`)]),
  ];
  const hazardSwitch = renderSwitch(
    "hazardous",
    getText("filter.hazardous"),
    Boolean(filters.hazardous),
    (isChecked) => applyFilters({ hazardous: isChecked && "true" }),
  );
  return [
    renderPageHeading(getText("history.title"), hazardSwitch),
    createElement(
      ".filters",
      renderSiteFilter(filters, applyFilters),
      renderDateFilters(filters, applyFilters),
      renderSegments("verdict", verdictOptions, filters.verdict ?? "", (verdict) =>
        applyFilters({ verdict }),
      ),
    ),
    results,
  ];
}
