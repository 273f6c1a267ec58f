// The annotations and the summary of a detector's or a classifier's response.

import { UNCERTAIN_COLOR } from "../core/cities.js";
import { formatPercent } from "../core/format.js";
import { getTerm, getText } from "../core/i18n.js";
import { MAX_LABELED_BOX_COUNT } from "../images/frame.js";
import { createElement } from "../ui/dom.js";
import { renderNotice } from "../ui/notices.js";
import { renderLabelVerdict, renderLitterVerdict, renderStationVerdict } from "./image-verdicts.js";

const LITTER_COLORS = ["#e02424", "#d6187f"];
const LABEL_COLORS = ["#1565c0", "#22803c", "#7048b6", "#0b7a85", "#8a5426", "#616a70", "#6b7a0b"];
const STATION_COLORS = new Map([
  ["bin", "#22803c"],
  ["overflowing-bin", "#d02c2c"],
  ["bag", "#7048b6"],
  ["heap", "#b86200"],
]);
const MAX_BAR_COUNT = 6;

const isStationDetector = (spec) =>
  spec.task === "detect" && spec.labels.includes("overflowing-bin");

const isLitterLabel = (spec, label) => Boolean(spec.litter_labels?.includes(label));

function getLabelColor(spec, label) {
  if (!label) return UNCERTAIN_COLOR;
  if (isStationDetector(spec) && STATION_COLORS.has(label)) return STATION_COLORS.get(label);
  const isLitter = isLitterLabel(spec, label);
  const index = spec.labels
    .filter((other) => isLitterLabel(spec, other) === isLitter)
    .indexOf(label);
  const colors = isLitter ? LITTER_COLORS : LABEL_COLORS;
  return colors[Math.max(index, 0) % colors.length];
}

/** A model with litter labels highlights only the tiles that have one. */
function createTileAnnotations(spec, { tiles = [], image }) {
  const [width, height] = [image.width / tiles.length, image.height / tiles.length];
  const getClassName = (label) =>
    !spec.litter_labels?.length
      ? "tile"
      : isLitterLabel(spec, label)
        ? "tile.litter-tile"
        : "tile.clear-tile";
  return tiles.flatMap((labels, row) =>
    labels.map((label, column) => ({
      box: [column * width, row * height, (column + 1) * width, (row + 1) * height],
      color: getLabelColor(spec, label),
      className: getClassName(label),
      properties: { title: label ? getTerm(label) : "?" },
    })),
  );
}

export function createAnnotations(spec, response, litterDetections = []) {
  const { detections = [] } = response;
  const getCaption = (label, score) =>
    detections.length <= MAX_LABELED_BOX_COUNT && `${getTerm(label)} ${formatPercent(score)}`;
  return [
    ...createTileAnnotations(spec, response),
    ...detections.map(({ box, label, score }) => ({
      box,
      color: getLabelColor(spec, label),
      label: getCaption(label, score),
    })),
    ...litterDetections.map(({ box }) => ({ box, className: "litter" })),
  ];
}

function renderLabelCounts(spec, detections) {
  const renderCount = (name) => {
    const count = detections.filter(({ label }) => label === name).length;
    return (
      count > 0 &&
      createElement(
        "span.badge.filled",
        { "--color": getLabelColor(spec, name) },
        `${getTerm(name)} × ${count}`,
      )
    );
  };
  return createElement(".row.tight", spec.labels.map(renderCount));
}

function renderDistribution(spec, { shares, scores }) {
  const renderBar = ([label, ratio]) =>
    createElement(
      ".meter.labeled",
      { "--ratio": ratio, "--color": getLabelColor(spec, label) },
      createElement("span", getTerm(label)),
      createElement("b", formatPercent(ratio)),
      createElement("i"),
    );
  const bars = Object.entries(shares ?? scores ?? {})
    .slice(0, MAX_BAR_COUNT)
    .map(renderBar);
  return (
    bars.length > 0 && [
      createElement("small", getText(shares ? "tools.area_shares" : "tools.probabilities")),
      createElement(".distribution", bars),
    ]
  );
}

export function renderImageSummary({ spec, family }, response, detectorRequest) {
  const { detections, litter, mixed, warnings = [] } = response;
  const notices = warnings.map((warning) => renderNotice(getText(`reason.${warning}`)));
  if (detections) {
    const countHeadline = createElement(
      "h2",
      getText("tools.detection_count", { count: detections.length }),
    );
    return [
      isStationDetector(spec) ? renderStationVerdict({ detections, warnings }) : countHeadline,
      notices,
      renderLabelCounts(spec, detections),
    ];
  }
  return [
    litter === undefined
      ? renderLabelVerdict(response, family)
      : renderLitterVerdict(litter, detectorRequest),
    notices,
    mixed && litter === undefined && createElement("p.muted", getText("tools.mixed")),
    renderDistribution(spec, response),
  ];
}
