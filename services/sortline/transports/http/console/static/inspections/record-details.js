// The metadata and review log of a stored inspection.

import { formatTime } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { renderDefinitions } from "../ui/controls.js";
import { createElement } from "../ui/dom.js";
import { renderVerdictBadge } from "./verdict.js";

function renderLogEntry(title, timestamp, verdict, ...notes) {
  const heading = createElement(
    "div",
    createElement("h3", title),
    createElement("small", formatTime(timestamp)),
  );
  return createElement(
    "li",
    createElement(".spread", heading, renderVerdictBadge(verdict)),
    notes.map((note) => note && createElement("p", note)),
  );
}

function renderReview({ created_at: createdAt, created_by: keyName, items, verdict, note }) {
  const editSummary = items.length > 0 && getText("record.edit_count", { count: items.length });
  return renderLogEntry(
    keyName ?? getText("history.reviewed"),
    createdAt,
    verdict,
    editSummary,
    note,
  );
}

export function renderRecordDetails(inspection) {
  const { reviews, original, metadata } = inspection;
  const fields = [
    [getText("site"), inspection.site],
    [getText("record.taken_at"), formatTime(inspection.taken_at)],
    [getText("record.created_at"), formatTime(inspection.created_at)],
    [getText("record.created_by"), inspection.created_by],
    ...Object.entries(metadata),
    [getText("record.id"), inspection.id],
  ];
  const modelEntry = renderLogEntry(
    getText("record.model_result"),
    inspection.created_at,
    (original ?? inspection).audit?.verdict,
  );
  return [
    renderDefinitions(fields, ".card"),
    reviews.length > 0 &&
      createElement("ol.card.review-log", modelEntry, reviews.map(renderReview)),
  ];
}
