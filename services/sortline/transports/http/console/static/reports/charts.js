// The daily charts of a site report. Text is HTML, so that it does not scale with the plot.

import { formatDay, formatNumber, formatPercent } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { createElement, createSvgElement, setChildren } from "../ui/dom.js";

const SERIES = { passed: "pass", review: "review", failed: "fail", unaudited: "none" }; // field: verdict

/** Returns the smallest round, even number that is at least `value`. */
function computeAxisMax(value) {
  const magnitude = 10 ** Math.max(Math.floor(Math.log10(value)), 0);
  return [2, 4, 6, 8, 10]
    .map((factor) => factor * magnitude)
    .find((candidate) => candidate >= value);
}

/** Pointing at a day's column replaces the caption with `describeDay(day)`. */
function renderChart({ title, legend, days, ticks, renderColumn, describeDay, overlay }) {
  const caption = createElement(".chart-caption", legend);
  const columns = days.map((day) => {
    const description = `${formatDay(day.date)} · ${describeDay(day)}`;
    const properties = {
      role: "img",
      "aria-label": description,
      onpointerenter: () => setChildren(caption, description),
    };
    return createElement(".chart-column", properties, renderColumn(day));
  });
  const onpointerleave = ({ pointerType }) =>
    pointerType === "mouse" && setChildren(caption, legend);
  const labeledDays = new Set(
    [days[0], days.length > 4 && days[Math.floor(days.length / 2)], days.at(-1)].filter(Boolean),
  );
  return createElement(
    "section.card.chart",
    createElement("h2", title),
    caption,
    createElement(
      ".y-axis",
      ticks.map((tick) => createElement("span", tick)),
    ),
    createElement(".plot", { onpointerleave }, overlay, columns),
    createElement(
      ".x-axis",
      [...labeledDays].map(({ date }) => createElement("span", formatDay(date))),
    ),
  );
}

export function renderCountChart({ days, totals }) {
  const axisMax = computeAxisMax(Math.max(1, ...days.map((day) => day.inspections)));
  const series = Object.entries(SERIES).filter(
    ([field]) => field !== "unaudited" || totals.unaudited,
  );
  return renderChart({
    title: getText("dashboard.daily_counts"),
    legend: series.map(([, verdict]) =>
      createElement(`span.legend.${verdict}`, getText(`verdict.${verdict}`)),
    ),
    days,
    ticks: [axisMax, axisMax / 2, 0].map((tick) => formatNumber(tick)),
    renderColumn: (day) =>
      series.map(
        ([field, verdict]) =>
          day[field] > 0 && createElement(`i.${verdict}`, { "--ratio": day[field] / axisMax }),
      ),
    describeDay: (day) =>
      series
        .map(([field, verdict]) => `${getText(`verdict.${verdict}`)} ${day[field]}`)
        .join(" · "),
  });
}

export function renderPassRateChart({ days, totals }) {
  // A day without a rate breaks the line.
  const commands = days.map(({ pass_rate: rate }, index) => {
    const isConnected = index > 0 && days[index - 1].pass_rate !== null;
    return rate === null ? "" : `${isConnected ? "L" : "M"}${index + 0.5} ${1 - rate}`;
  });
  const svgAttributes = {
    viewBox: `0 0 ${days.length} 1`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  };
  return renderChart({
    title: getText("dashboard.daily_pass_rate"),
    legend: getText("dashboard.overall_rate", { percent: formatPercent(totals.pass_rate, 1) }),
    days,
    ticks: ["100%", "50%", "0"],
    overlay: createSvgElement(
      "svg",
      svgAttributes,
      createSvgElement("path", { d: commands.join("") }),
    ),
    renderColumn: ({ pass_rate: rate }) =>
      rate !== null && createElement("b.point", { "--ratio": rate }),
    describeDay: ({ pass_rate: rate }) => `${getText("count.pass_rate")} ${formatPercent(rate, 1)}`,
  });
}
