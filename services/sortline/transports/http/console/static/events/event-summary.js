// The parts of an event that both its tile and its dialog show.

import { describeReason } from "../cameras/camera-status.js";
import { formatDuration, formatPercent, formatPurity } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { renderBadge } from "../ui/controls.js";

export const EVENT_TYPES = [
  "overflow",
  "dumping",
  "contamination",
  "water_litter",
  "detection",
  "camera_offline",
];
export const BOX_COLOR = "#e02424";

/** An open event has the tone "fail" until there is a decision on it. */
export const getEventTone = ({ state, acknowledged, false_alarm: isFalseAlarm }) =>
  state === "open" && !acknowledged && !isFalseAlarm ? "fail" : "neutral";

export const renderEventStateBadge = (event) =>
  renderBadge(getEventTone(event), getText(`event_state.${event.state}`));

/** Returns false for an event without a decision. */
export const renderDecisionBadge = ({ acknowledged, false_alarm: isFalseAlarm }) =>
  isFalseAlarm
    ? renderBadge("neutral", getText("event.false_alarm"))
    : acknowledged && renderBadge("pass", getText("event.acknowledged"));

/** An open event's duration depends on the browser's clock, which may be behind the server's. */
export function formatEventDuration({ started_at: startedAt, ended_at: endedAt }) {
  const durationMs = (endedAt ? Date.parse(endedAt) : Date.now()) - Date.parse(startedAt);
  return formatDuration(Math.max(Math.round(durationMs / 1000), 0));
}

/** Returns the lines that say what the rule observed. `getLabelName` names a box's label. */
export function describeObservation(event, getLabelName) {
  const { reason, count, share, purity, reasons, boxes } = event;
  if (reason) return [describeReason(reason)];
  if (count) return [getText("event.litter", { count, percent: formatPercent(share, 1) })];
  const labelCounts = [...Map.groupBy(boxes, ({ label }) => label)].map(
    ([label, { length }]) => `${getLabelName(label)} × ${length}`,
  );
  return [
    ...reasons.map((auditReason) => getText(`reason.${auditReason}`, {}, "")),
    purity !== null && `${getText("verdict.purity")} ${formatPurity(purity)}`,
    labelCounts.join(getText("list_separator")),
  ].filter(Boolean);
}
