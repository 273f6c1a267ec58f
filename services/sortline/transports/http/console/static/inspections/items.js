// An item's number, name, annotation and list row. `data-index` links them for highlighting.

import { getBinColor } from "../core/cities.js";
import { formatPercent } from "../core/format.js";
import { getText, localizeText } from "../core/i18n.js";
import { renderBadge, renderBinBadge, renderButton } from "../ui/controls.js";
import { createElement } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";

/** Reasons that put a badge on the rows of their items. */
const FLAGGED_REASONS = ["possibly_hazardous", "unsure_items", "closed_bag", "mixed_heap"];

export const formatItemName = ({ name, category, reviewed }) =>
  localizeText(name) + (category || reviewed ? "" : "?");

export const renderItemNumber = (item, index, cityName) =>
  createElement(
    "b.item-number.filled",
    { "--color": getBinColor(item.category, cityName) },
    index + 1,
  );

function highlightItem(index) {
  for (const element of document.querySelectorAll("[data-index]")) {
    element.classList.toggle("highlighted", element.dataset.index === String(index));
  }
}

/** Highlights the item `index`, and scrolls to its element that matches `selector`. */
export function revealItem(index, selector) {
  highlightItem(index);
  document
    .querySelector(`${selector}.highlighted`)
    ?.scrollIntoView({ block: "nearest", behavior: "smooth" });
}

export const createItemAnnotation = (item, index, cityName) => ({
  box: item.box,
  color: getBinColor(item.category, cityName),
  label: String(index + 1),
  className: item.category ? undefined : "uncertain",
  properties: { "data-index": index, onclick: () => revealItem(index, "li") },
});

/** Lists the items of `draft`, with those that affect the verdict first. `onEdit` is optional. */
export function renderItemList(draft, image, onEdit) {
  const { items, audit, result } = draft;
  const renderFlags = (index) => [
    ...(audit?.wrong_items.includes(index) ? [renderBadge("fail", getText("item.wrong_bin"))] : []),
    ...FLAGGED_REASONS.filter((reason) => audit?.reason_items[reason]?.includes(index)).map(
      (reason) => renderBadge("review", getText(`flag.${reason}`)),
    ),
  ];
  const renderRow = ({ item, index, flags }) =>
    createElement(
      "li",
      {
        "data-index": index,
        onpointerenter: () => highlightItem(index),
        onpointerleave: () => highlightItem(null),
      },
      createElement(
        ".numbered",
        image.renderCrop(item.box, result.image),
        renderItemNumber(item, index, result.city),
      ),
      createElement(
        ".grow",
        createElement("h3", formatItemName(item)),
        createElement(
          ".row.tight",
          renderBinBadge(item.category, result.city),
          flags,
          item.reviewed
            ? renderBadge("neutral", getText("item.reviewed"))
            : item.category &&
                createElement(
                  "small",
                  getText("item.confidence", {
                    percent: formatPercent(Math.min(item.confidence, 0.99)),
                  }),
                ),
        ),
        createElement("p.muted", localizeText(item.advice)),
      ),
      onEdit &&
        renderButton(
          ".quiet.compact",
          () => onEdit(item),
          renderIcon("pencil"),
          getText("item.edit"),
        ),
    );
  const rows = items.map((item, index) => ({ item, index, flags: renderFlags(index) }));
  rows.sort((a, b) => Math.sign(b.flags.length) - Math.sign(a.flags.length));
  return rows.length > 0 && createElement("ol.card.item-list", rows.map(renderRow));
}
