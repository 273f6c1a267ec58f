// A load's verdict, with its purity, its tolerance and the items behind each reason.

import { findCity, getBinName } from "../core/cities.js";
import { formatPurity } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { renderBadge, renderButton } from "../ui/controls.js";
import { createElement } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { renderNotice, renderSpinner } from "../ui/notices.js";
import { formatItemName, renderItemNumber, revealItem } from "./items.js";

const MAX_NAMED_ITEM_COUNT = 6; // more names would push the image off a phone's screen
const VERDICT_ICONS = { pass: "check", fail: "close", review: "exclamation" };

export const renderVerdictBadge = (verdict) =>
  renderBadge(verdict ?? "neutral", getText(`verdict.${verdict ?? "none"}`));

/** Returns [reason, item indexes] pairs that account for the verdict and for every wrong item. */
function listReasons({ reasons, reason_items: reasonItems, wrong_items: wrongItems }) {
  const pairs = reasons.map((reason) => [reason, reasonItems[reason] ?? []]);
  const explainedIndexes = [
    ...(reasonItems.low_purity ?? []),
    ...(reasonItems.hazardous_item ?? []),
  ];
  const otherIndexes = wrongItems.filter((index) => !explainedIndexes.includes(index));
  if (otherIndexes.length)
    pairs.push([reasons.length ? "also_wrong" : "within_tolerance", otherIndexes]);
  return pairs.length ? pairs : [["none", []]];
}

function renderReason([reason, indexes], { items, result }) {
  const isCompact = indexes.length > MAX_NAMED_ITEM_COUNT;
  const renderChip = (index) => {
    const name = formatItemName(items[index]);
    const properties = { title: name, onclick: () => revealItem(index, ".box") };
    return createElement(
      "button.chip",
      properties,
      renderItemNumber(items[index], index, result.city),
      !isCompact && createElement("span", name),
    );
  };
  const text = getText(`reason.${reason}`, {}, getText("reason.unknown"));
  return createElement(
    "li",
    { "data-reason": reason },
    createElement("span", indexes.length ? text : getText(`reason.${reason}.unboxed`, {}, text)),
    indexes.map(renderChip),
  );
}

function renderPurity(purity, minPurity) {
  const tolerance =
    minPurity !== undefined &&
    getText("verdict.tolerance", { percent: `${Number((100 * minPurity).toFixed(2))}%` });
  return createElement(
    ".purity",
    createElement("span", getText("verdict.purity"), " ", createElement("b", formatPurity(purity))),
    createElement("small", tolerance),
  );
}

function renderImageWarnings({ items, result: { warnings, truncated } }) {
  const reasons = [...warnings, truncated && "truncated", !items.length && "nothing_found"].filter(
    Boolean,
  );
  return reasons.map((reason) => renderNotice(getText(`reason.${reason}`)));
}

/** `overrule` is the stored review whose verdict replaces the audit's, if there is one. */
export function renderVerdict(draft, { site, overrule } = {}) {
  const { audit, auditRequest, result } = draft;
  if (audit === null && !overrule) return renderImageWarnings(draft);
  if (audit === undefined) {
    const retryButton = renderButton("", auditRequest.retry, getText("retry"));
    return createElement(
      ".verdict.pending",
      auditRequest.error
        ? [createElement("p", getText("verdict.deferred")), retryButton]
        : renderSpinner(getText("verdict.computing")),
    );
  }
  const verdict = overrule?.verdict ?? audit.verdict;
  const subject = [
    audit && getText("bin.named", { bin: getBinName(audit.bin, result.city) }),
    site?.split("/").at(-1),
  ];
  return createElement(
    `.verdict.${verdict}`,
    { role: "status" },
    renderIcon(VERDICT_ICONS[verdict]),
    createElement(
      ".verdict-title",
      createElement("h2", getText(`verdict.${verdict}`)),
      createElement("small", subject.filter(Boolean).join(" · ")),
    ),
    !overrule &&
      audit.purity !== null &&
      renderPurity(audit.purity, result.min_purity ?? findCity(result.city)?.min_purity),
    createElement(
      "ul.reasons",
      overrule
        ? createElement("li", getText("verdict.overruled", { note: overrule.note }))
        : listReasons(audit).map((pair) => renderReason(pair, draft)),
    ),
  );
}
