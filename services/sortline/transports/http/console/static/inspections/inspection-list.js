// A paginated list of stored inspections, with thumbnails that load as they become visible.

import { getBinName } from "../core/cities.js";
import { formatTime } from "../core/format.js";
import { getText, localizeText } from "../core/i18n.js";
import { LatestRequest } from "../core/latest-request.js";
import { describeSite } from "../core/sites.js";
import { renderLazyImage } from "../images/lazy-image.js";
import { renderBadge, renderButton } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { renderRequest } from "../ui/notices.js";
import { renderVerdictBadge } from "./verdict.js";

const PAGE_SIZE = 24;
const THUMBNAIL_SIDE = 320;

function describeFindings({ audit, items, review }) {
  if (review?.overruled) return review.note;
  const wrongNames = new Set(audit?.wrong_items.map((index) => localizeText(items[index].name)));
  if (wrongNames.size)
    return getText("history.wrong_items", {
      names: [...wrongNames].join(getText("list_separator")),
    });
  return audit?.reasons.length > 0 && getText(`reason.${audit.reasons[0]}`, {}, "");
}

function renderCard(inspection, href) {
  const { id, site, audit, verdict, review, city } = inspection;
  const thumbnail = renderLazyImage(".evidence-thumbnail", renderIcon("image"));
  if (inspection.image_url)
    thumbnail.setSource({ path: `v1/inspections/${id}/image`, maxSide: THUMBNAIL_SIDE });
  const { name, parentPath } = describeSite(site);
  const subtitle = [
    formatTime(inspection.taken_at),
    audit && getBinName(audit.bin, city),
    inspection.created_by,
  ];
  const content = createElement(
    ".grow",
    createElement(".spread", createElement("h3", name), renderVerdictBadge(verdict)),
    createElement("small", parentPath),
    createElement("small", subtitle.filter(Boolean).join(" · ")),
    createElement(
      "p.findings",
      audit?.reasons.includes("hazardous_item") && renderBadge("fail", getText("count.hazardous")),
      review && renderBadge("neutral", getText("history.reviewed")),
      describeFindings(inspection),
    ),
  );
  return createElement("li", createElement("a.card.inspection-card", { href }, thumbnail, content));
}

/** Lists the inspections that match the API's `query`. `getHref(id)` returns a card's link. */
export function renderInspectionList({ query, getHref, emptyState, signal }) {
  const [list, footer] = [createElement("ul.grid.inspection-list"), createElement(".list-footer")];
  const loadPage = (cursor) =>
    pageRequest.send("v1/inspections", { query: { ...query, limit: PAGE_SIZE, cursor } });
  const appendPage = ({ inspections, next_cursor: nextCursor }) => {
    list.append(...inspections.map((inspection) => renderCard(inspection, getHref(inspection.id))));
    if (nextCursor) return renderButton("", () => loadPage(nextCursor), getText("load_more"));
    return list.children.length
      ? createElement("small", getText("history.total", { count: list.children.length }))
      : emptyState;
  };
  const pageRequest = new LatestRequest(() =>
    setChildren(footer, renderRequest(pageRequest, appendPage)),
  );
  signal.addEventListener("abort", () => pageRequest.clear());
  loadPage();
  return [list, footer];
}
