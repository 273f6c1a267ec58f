// The queue of inspections whose verdict is `review`. A decision opens the next one.

import { requestJson } from "../core/api.js";
import { getText } from "../core/i18n.js";
import { renderInspectionList } from "../inspections/inspection-list.js";
import { renderRecordView } from "../inspections/record-view.js";
import { renderPageHeading } from "../ui/controls.js";
import { createElement } from "../ui/dom.js";
import { renderEmptyState } from "../ui/notices.js";

const QUEUE_QUERY = { verdict: "review" };

async function openNextInspection(signal) {
  const page = await requestJson("v1/inspections", {
    query: { ...QUEUE_QUERY, limit: 1 },
    signal,
  }).catch(() => null);
  if (!signal.aborted)
    location.replace(page?.inspections.length ? `#review/${page.inspections[0].id}` : "#review");
}

export function renderPage({ argument, signal }) {
  if (argument) {
    const onReviewed = ({ verdict }) => verdict !== "review" && openNextInspection(signal);
    return renderRecordView({ id: argument, backHref: "#review", onReviewed, signal });
  }
  const emptyState = renderEmptyState("check", getText("review.empty"));
  return [
    renderPageHeading(getText("review.title")),
    createElement("p.muted", getText("review.description")),
    renderInspectionList({
      query: QUEUE_QUERY,
      getHref: (id) => `#review/${id}`,
      emptyState,
      signal,
    }),
  ];
}
