// The totals, trends and ranking of a period, and their downloads.

import { requestBlob } from "../core/api.js";
import { formatDuration, formatNumber, formatPercent } from "../core/format.js";
import { getText, language } from "../core/i18n.js";
import { LatestRequest } from "../core/latest-request.js";
import { buildRoute, replaceRoute } from "../core/routes.js";
import { buildFilterQuery, renderDateFilters, renderSiteFilter } from "../inspections/filters.js";
import { renderCountChart, renderPassRateChart } from "../reports/charts.js";
import { getPresetPeriods } from "../reports/periods.js";
import { hasCameraData, renderRanking } from "../reports/ranking.js";
import { renderButton, renderPageHeading, renderSegments } from "../ui/controls.js";
import { createElement, saveBlob, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { renderEmptyState, renderError, renderRequest } from "../ui/notices.js";

const REPORT_PATH = "v1/reports/sites";

const renderTotal = (field, value, href) =>
  createElement(
    `a.card.total.${field}-total`,
    { href },
    createElement("span", getText(`count.${field}`)),
    createElement("b", value),
  );

function renderInspectionTotals(totals, filters) {
  const renderCount = (field, historyFilters) =>
    renderTotal(
      field,
      formatNumber(totals[field]),
      buildRoute("history", { ...filters, ...historyFilters }),
    );
  return createElement(
    ".totals",
    renderTotal("pass_rate", formatPercent(totals.pass_rate, 1), buildRoute("history", filters)),
    renderCount("inspections"),
    renderCount("passed", { verdict: "pass" }),
    renderCount("failed", { verdict: "fail" }),
    renderCount("review", { verdict: "review" }),
    renderCount("hazardous", { hazardous: "true" }),
  );
}

function renderEventTotals({ events, open_seconds: openSeconds }, filters) {
  const href = buildRoute("events", filters);
  return createElement(
    ".totals.event-totals",
    renderTotal("events", formatNumber(events), href),
    renderTotal("open_seconds", formatDuration(openSeconds), href),
  );
}

function renderReport(report, filters) {
  const hasInspections = report.totals.inspections > 0;
  if (!hasInspections && !hasCameraData(report))
    return renderEmptyState("chart", getText("dashboard.empty"));
  return [
    hasInspections && renderInspectionTotals(report.totals, filters),
    hasCameraData(report) && renderEventTotals(report.totals, filters),
    hasInspections &&
      createElement(".charts", renderCountChart(report), renderPassRateChart(report)),
    renderRanking(report, (page, site) => buildRoute(page, { ...filters, site })),
  ];
}

function renderDownloadButton(format, filters, errorSlot) {
  const downloadReport = async () => {
    const fileName = [getText("dashboard.file_name"), filters.from, filters.to]
      .filter(Boolean)
      .join("_");
    button.disabled = true;
    setChildren(errorSlot);
    try {
      saveBlob(
        await requestBlob(REPORT_PATH, {
          query: { ...buildFilterQuery(filters), format, language },
        }),
        `${fileName}.${format}`,
      );
    } catch (error) {
      setChildren(errorSlot, renderError(error));
    }
    button.disabled = false;
  };
  const button = renderButton(
    ".compact",
    downloadReport,
    renderIcon("download"),
    getText(`dashboard.download_${format}`),
  );
  return button;
}

export function renderPage({ query, signal }) {
  const periods = getPresetPeriods();
  const filters = { ...(!query.from && !query.to && periods.last_30_days), ...query };
  const [results, errorSlot, presetSlot, dateSlot] = [
    ".stack",
    "div",
    ".contents",
    ".contents",
  ].map((selector) => createElement(selector));
  const reportRequest = new LatestRequest(() =>
    setChildren(
      results,
      renderRequest(reportRequest, (report) => renderReport(report, filters)),
    ),
  );

  function applyFilters(changes) {
    Object.assign(filters, changes);
    replaceRoute("dashboard", filters);
    reportRequest.send(REPORT_PATH, { query: buildFilterQuery(filters) });
  }

  function renderPresets() {
    const names = Object.keys(periods);
    const selectedName = names.find(
      (name) => periods[name].from === filters.from && periods[name].to === filters.to,
    );
    const selectPreset = (name) => {
      applyFilters(periods[name]);
      renderDates();
    };
    return setChildren(
      presetSlot,
      renderSegments(
        "period",
        names.map((name) => [name, getText(`period.${name}`)]),
        selectedName,
        selectPreset,
      ),
    );
  }

  function renderDates() {
    const handleChange = (changes) => {
      applyFilters(changes);
      renderPresets();
    };
    return setChildren(dateSlot, renderDateFilters(filters, handleChange));
  }

  signal.addEventListener("abort", () => reportRequest.clear());
  applyFilters({});
  return [
    renderPageHeading(
      getText("dashboard.title"),
      ["xlsx", "html"].map((format) => renderDownloadButton(format, filters, errorSlot)),
    ),
    errorSlot,
    createElement(
      ".filters",
      renderSiteFilter(filters, applyFilters),
      renderDates(),
      renderPresets(),
    ),
    results,
  ];
}
